"""Side-by-side timing, shared by the scripts in this folder. Needs only the standard library."""

import statistics
import time
from collections.abc import Callable, Mapping


def seconds_each(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 7
) -> dict[str, float]:
    """Each function's median time after a first call. They take turns, so drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, run in contenders.items():
            started = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - started)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}
