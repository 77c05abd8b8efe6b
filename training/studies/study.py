"""What a study of `beliefgym infer` or `replicate` must provide, and how it finds its files."""

from pathlib import Path
from typing import ClassVar

from beliefgym.errors import InputError

from ..outputs import OnProgress

_MAX_BYTES = 10**7


class Study:
    """Subclass it as a dataclass, whose fields become the command's arguments."""

    files: ClassVar[tuple[str, ...]]
    """What it writes."""

    def run(self, out: Path, on_progress: OnProgress) -> list[str]:
        """Write the results into the folder `out`. Returns a few lines that sum them up."""
        raise NotImplementedError


def study_file(folder: Path, name: str) -> Path:
    path = folder / name
    if not path.is_file():
        raise InputError(f"{folder} has no {name}. --data must be the study's folder.")
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over the limit of {_MAX_BYTES:,} bytes.")
    return path
