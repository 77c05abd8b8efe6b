"""`beliefgym infer slam`: the map of a real building, and the robot's path through it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from beliefgym.errors import require_number

from ...agents.slam_room.recorded import MAX_RANGE, Survey, map_log
from ...envs.planar.rosmap import write_map
from ...world_models.planar.mapping import plan_from_scans
from ...world_models.planar.plan import FloorPlan
from ...world_models.trees import take
from ..outputs import OnProgress, ignore_progress
from .tracks import LogStudy, draw_track, write_poses


@dataclass(frozen=True, kw_only=True)
class InferSlam(LogStudy):
    """Map a building from a laser log with odometry, and find the robot's pose at each scan."""

    resolution: float = 0.05
    """The side of the map's cells, in metres."""

    files = ("poses.csv", "map.yaml", "map.pgm", "map.png")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        require_number("resolution", self.resolution, 0.01, 1.0)
        log = self.read(on_progress)
        on_progress("compiling", 0, len(log))
        survey = map_log(log, self.seed, on_scans=on_progress)
        found = survey.located

        on_progress("drawing", 0, 1)
        drawn, _ = log.keyframes()
        ends = log[drawn].endpoints(len(log.angles))
        ends = np.where(np.hypot(ends[:, :1], ends[:, 1:]) < MAX_RANGE, ends, np.nan)
        plan = plan_from_scans(take(found.pose, drawn), ends, self.resolution)
        write_poses(out / "poses.csv", log, found)
        write_map(plan, out / "map.yaml")
        draw_track(out / "map.png", plan, log, found.pose, found.spread, shows_scans=False)
        return _summary(plan, survey)


def _summary(plan: FloorPlan, survey: Survey) -> list[str]:
    spread = np.hypot(*survey.located.spread[:2]).max()
    lines = [
        f"The map has {plan.free_area:,.0f} m² of free floor. "
        f"The greatest spread in position is {spread:.2f} m."
    ]
    if unmatched := int(np.sum(~survey.is_matched) if spread > 0 else 0):
        lines.append(
            f"{unmatched:,} scans match no other, and rest on odometry alone. If that is many, "
            "check that the field of view suits this log."
        )
    return lines
