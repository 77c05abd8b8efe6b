"""What a study of `beliefgym infer` or `replicate` must provide."""

from pathlib import Path
from typing import ClassVar

from ..outputs import OnProgress


class Study:
    """Subclass it as a dataclass, whose fields become the command's arguments."""

    files: ClassVar[tuple[str, ...]]
    """What it writes."""

    def run(self, out: Path, on_progress: OnProgress) -> list[str]:
        """Write the results into the folder `out`. Returns a few lines that sum them up."""
        raise NotImplementedError
