"""Opening users' images."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from beliefgym.errors import InputError


@contextmanager
def opened_image(path: Path, kind: str, max_pixels: int) -> Iterator[Image.Image]:
    """Pillow decodes lazily, so a broken file is also reported from within the block."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            if image.width * image.height > max_pixels:
                raise Image.DecompressionBombError
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{path} has more than the limit of {max_pixels:,} pixels.") from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read the {kind} {path}: {cause}.") from None
