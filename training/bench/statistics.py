"""Bootstrap intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 2000


class Estimate(NamedTuple):
    mean: float
    """The statistic itself."""
    low: float
    high: float
    """With `low`, a 95% percentile bootstrap interval."""
    n: int


def estimate(*paired: ArrayLike, statistic: Callable[..., np.ndarray] = np.mean) -> Estimate:
    """A statistic of one or more paired samples. It must take the samples and `axis=-1`."""
    samples = [np.asarray(sample, float) for sample in paired]
    count = len(samples[0])
    picks = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    with np.errstate(divide="ignore", invalid="ignore"):
        value = statistic(*samples, axis=-1)
        resampled = statistic(*(sample[picks] for sample in samples), axis=-1)
        low, high = np.percentile(resampled, [2.5, 97.5])
    return Estimate(float(value), float(min(low, value)), float(max(high, value)), count)
