"""`beliefgym infer localize`: where a real robot was on a known map."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from beliefgym.errors import InputError, require_integer

from ...agents.localize.recorded import LEAD_IN, PARTICLES, Located, localize_log, make_filter
from ...envs.planar.rosmap import read_map
from ...world_models.planar.geometry import Pose
from ...world_models.planar.plan import FloorPlan
from ..outputs import OnProgress, ignore_progress
from .tracks import LogStudy, draw_track, write_poses

_POOR_FIT = 0.5
"""The inferred share of outliers above which a scan is taken not to fit the map."""


@dataclass(frozen=True, kw_only=True)
class InferLocalize(LogStudy):
    """Find a robot's pose at each scan of a laser log, on a known map."""

    map: Path
    """The YAML file of a ROS map_server map."""
    start: tuple[float, float, float] | None = None
    """X, Y and THETA of the laser at the first scan, in the map's frame (metres, radians).
    Without it, the robot finds itself."""
    particles: int = PARTICLES
    """For each place where the robot may be."""

    files = ("poses.csv", "poses.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        require_integer("particles", self.particles, 16, 100_000)
        plan, log = read_map(self.map), self.read(on_progress)
        mixture = make_filter(plan, self._start_on(plan), self.particles)

        on_progress("compiling", 0, len(log))
        lead_in = LEAD_IN if self.start is None else 0.0
        found = localize_log(mixture, plan, log, self.seed, lead_in, on_progress)
        write_poses(out / self.files[0], log, found)
        draw_track(out / self.files[1], plan, log, found.pose, found.spread)
        return _summary(found)

    def _start_on(self, plan: FloorPlan) -> Pose | None:
        if self.start is None:
            return None
        if not all(map(math.isfinite, self.start)):
            raise InputError(f"--start must be three finite numbers, not {self.start}.")
        if abs(self.start[2]) > 2 * math.pi + 0.01:
            raise InputError(
                f"THETA of --start is in radians, and {self.start[2]:g} is over a turn."
            )
        x, y, _ = plan.origin.motion_to(Pose(*self.start))
        if not (0 <= x <= plan.size[0] and 0 <= y <= plan.size[1]):
            raise InputError(
                f"--start {self.start[0]:g} {self.start[1]:g} lies outside {self.map}."
            )
        return Pose(*self.start)


def _summary(found: Located) -> list[str]:
    spread = np.median(np.hypot(found.spread.x, found.spread.y))
    lines = [f"{len(found.noise):,} scans, with a median spread in position of {spread:.3f} m."]
    if misfits := int(np.sum(found.outlier_share > _POOR_FIT)):
        lines.append(
            f"{misfits:,} of them fit the map badly (see outlier_share), and may be wrong. "
            "If that is many, check that the map, the start and the field of view suit this log."
        )
    return lines
