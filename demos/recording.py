"""Frames gathered into an animated image."""

from pathlib import Path

from PIL import Image

from beliefgym.errors import InputError, require_choice

from ..envs.canvas import pixels_of, pygame
from ..training.outputs import require_unused

MAX_FRAMES = 1000


class Recording:
    def __init__(self, path: Path, frames_a_second: int) -> None:
        """Refuses a path that cannot be written now, rather than after the playing."""
        require_choice("kind of recording", path.suffix.lower(), [".gif", ".webp", ".png"])
        if path.exists():
            raise InputError(f"{path} already exists. Choose another file to record to.")
        require_unused(path.parent, [])
        self.path, self._milliseconds = path, 1000 // frames_a_second
        self._frames: list[Image.Image] = []

    @property
    def is_full(self) -> bool:
        return len(self._frames) >= MAX_FRAMES

    def add(self, surface: pygame.Surface) -> None:
        # One palette for all frames keeps colours steady, memory low and the file small.
        picture = Image.fromarray(pixels_of(surface))
        if self._frames:
            self._frames.append(picture.quantize(palette=self._frames[0], dither=Image.Dither.NONE))
        else:
            self._frames.append(
                picture.quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
            )

    def save(self) -> None:
        if self._frames:
            first, *rest = self._frames
            first.save(
                self.path, save_all=True, append_images=rest, duration=self._milliseconds, loop=0
            )
