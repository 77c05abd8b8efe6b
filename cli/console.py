"""What the commands print, and the settings that only the command makes."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame
    from rich.console import Console


def start_jax() -> None:
    """Make the global settings that suit a command, and that a library must leave to its user."""
    # Our matrices are small, and on a busy machine OpenBLAS's threads take ten times as long.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and tracing make millions of objects that last, and each collection visits them all.
    gc.set_threshold(100_000)
    import jax

    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(caches / "beliefgym"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # Every step waits for its result, so handing it to another thread only adds a wake-up.
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def dated_folder(name: str) -> Path:
    """A folder under runs/ that does not exist yet."""
    stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
    folders = (Path("runs", f"{stem}-{number}" if number else stem) for number in count())
    return next(folder for folder in folders if not folder.exists())


def console(width: int | None = None) -> "Console":
    """Prints users' paths and names as they are, with no markup and no wrapping."""
    from rich.console import Console

    return Console(markup=False, highlight=False, soft_wrap=True, width=width)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    from rich import progress
    from rich.console import Console

    columns = [
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    ]
    errors = Console(stderr=True)
    with progress.Progress(
        *columns, console=errors, transient=True, disable=not errors.is_terminal
    ) as bar:
        task = bar.add_task("starting", total=None)

        def on_progress(doing: str, done: int, total: int) -> None:
            if done == 0:
                bar.reset(task)
            bar.update(task, description=doing, completed=done, total=total)

        yield on_progress


def print_results(results: "DataFrame") -> None:
    from rich import box
    from rich.table import Table

    from ..training.bench.summary import HEADLINES, summarise

    for section in summarise(results):
        title = f"{section.world}, shift {section.shift}"
        table = Table(
            title=title,
            box=box.SIMPLE_HEAD,
            title_justify="left",
            collapse_padding=True,
            pad_edge=False,
            show_edge=False,
        )
        table.add_column("agent", no_wrap=True)
        headings = [heading for heading, _ in HEADLINES.values()]
        for heading in (headings[0], "95% interval", *headings[1:]):
            table.add_column(heading, justify="right", no_wrap=True)
        for agent, cells in section.rows.items():
            table.add_row(agent, *cells[0], *(cell.value for cell in cells[1:]))
        # A line that is too long for the terminal is better wrapped than cut.
        console(width=1000).print(table, "")
