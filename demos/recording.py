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
        palette = self._frames[0] if self._frames else _palette_for(picture)
        self._frames.append(picture.quantize(palette=palette, dither=Image.Dither.NONE))

    def save(self) -> None:
        if self._frames:
            first, *rest = self._frames
            first.save(
                self.path, save_all=True, append_images=rest, duration=self._milliseconds, loop=0
            )


def _palette_for(picture: Image.Image) -> Image.Image:
    """The commonest colours exactly, and the rest spread to cover the rare ones."""
    counts = sorted(picture.getcolors(picture.width * picture.height) or [], reverse=True)
    palette = picture.quantize(160, Image.Quantize.MAXCOVERAGE)
    common = [channel for _, colour in counts[:95] for channel in colour]  # type: ignore[union-attr]
    palette.putpalette([*common, *(palette.getpalette() or [])])
    return palette
