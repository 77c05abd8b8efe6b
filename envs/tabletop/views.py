"""The world's pictures in the form that the code for real depth frames takes."""

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

from ...world_models.blocks import Camera
from ...world_models.depth.frames import Frame, Intrinsics, View


def as_view(depths: Float[ArrayLike, "rows columns"], camera: Camera, noise: float) -> View:
    depths, camera = jax.device_get((depths, camera))
    focal, middle = float(camera.focal_length), ((camera.width - 1) / 2, (camera.height - 1) / 2)
    frame = Frame(
        np.where(np.greater(depths, 0), depths, np.nan), Intrinsics(focal, focal, *middle)
    )
    return View(frame, np.asarray(camera.axes), np.asarray(camera.position), noise)
