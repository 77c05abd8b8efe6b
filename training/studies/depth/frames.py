"""What the two studies of depth images share: their input, and the camera in each frame."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import Positional, arg

from beliefgym.errors import InputError, require_integer, require_number, require_seed

from ....envs.depth.files import read_depth, size_of_depth
from ....world_models.depth.frames import Frame, Intrinsics
from ....world_models.depth.levelling import Level, Leveller
from ...outputs import OnProgress
from ..study import Study

MAX_FRAMES = 100_000


@dataclass(frozen=True)
class DepthStudy(Study):
    frames: Annotated[Positional[tuple[Path, ...]], arg(metavar="DEPTH.png ...")]
    """16-bit images of depth along the camera's axis, in the order in which they were taken."""
    intrinsics: Annotated[tuple[float, float, float, float], arg(metavar="FX FY CX CY")]
    """In pixels."""
    depth_scale: Annotated[float, arg(metavar="UNITS_PER_METRE")]
    """1000 for millimetres."""
    seed: int = 0

    def check(self) -> None:
        """All that can be checked before any frame is worked on."""
        require_seed(self.seed)
        require_integer("The number of depth images", len(self.frames), 1, MAX_FRAMES)
        require_number("--depth-scale", self.depth_scale, 1e-3, 1e9)
        width, height = size = size_of_depth(self.frames[0])
        for path in self.frames[1:]:
            if (other := size_of_depth(path)) != size:
                raise InputError(
                    f"{path} is {other[0]} by {other[1]}, and {self.frames[0]} is {width} by "
                    f"{height}. One set of intrinsics cannot serve both."
                )
        lows, highs = (width / 10, height / 10, 0, 0), (100 * width, 100 * height, width, height)
        for name, *numbers in zip(Intrinsics._fields, self.intrinsics, lows, highs, strict=True):
            require_number(f"For images of {width} by {height} pixels, {name.upper()}", *numbers)

    def levelled(self, on_progress: OnProgress) -> Iterator[tuple[Path, Frame, Level]]:
        leveller, how = Leveller(self.seed), (Intrinsics(*self.intrinsics), self.depth_scale)

        def prepared(path: Path) -> tuple[Frame, Any]:
            return (frame := read_depth(path, *how)), leveller.planes_in(frame)

        with ThreadPoolExecutor(1) as reader:
            ahead = reader.submit(prepared, self.frames[0])
            for index, path in enumerate(self.frames):
                on_progress("looking", index, len(self.frames))
                frame, found = ahead.result()
                if index + 1 < len(self.frames):
                    ahead = reader.submit(prepared, self.frames[index + 1])
                yield path, frame, leveller.see(frame, found)
