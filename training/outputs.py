"""What every long job shares: an output folder that loses nothing, progress, and provenance."""

import os
import platform
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import jax

from beliefgym.errors import InputError

from ..world_models.xla import usable_cores

OnProgress = Callable[[str, int, int], None]
"""Is told what is happening, how many parts are done, and how many there are."""


def ignore_progress(doing: str, done: int, total: int) -> None:
    pass


def require_unused(out: Path, names: Iterable[str]) -> None:
    """Make the folder `out`, and refuse it if it already holds any of the named results."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {out} as the output folder: {error.strerror}.") from None
    if not os.access(out, os.W_OK):
        raise InputError(f"Cannot write in the output folder {out}.")
    if taken := [name for name in names if (out / name).exists()]:
        raise InputError(f"{out} already holds {', '.join(taken)}. Choose another --out.")


@contextmanager
def output_folder(out: Path, names: Iterable[str]) -> Iterator[Path]:
    """`require_unused`, and if the job fails before writing anything, no empty folder is left."""
    made = [folder for folder in (out, *out.parents) if not folder.exists()]
    require_unused(out, names)
    try:
        yield out
    finally:
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


def describe_hardware() -> str:
    device = jax.devices()[0]
    accelerator = "" if device.platform == "cpu" else f", {device.device_kind}"
    return f"{usable_cores()} {platform.machine()} cores{accelerator}"
