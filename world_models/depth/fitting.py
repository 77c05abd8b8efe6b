"""How well a shape at a pose explains a view, and the search for poses that do.

The likelihood is a ratio against "some unknown object". Surface that the shape explains counts for
it. Points that go on past its edge count against it, and so does its surface where the camera sees
through. All are counted by area, since a sensor's errors go together over a centimetre or so.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from .frames import Points, View
from .segments import Cloud
from .shapes import UNKNOWN, Poses, Shape, cell_means, in_frame_of, placed

NATS_A_SQUARE_METRE = 5000.0
YAWS = 36
_SEEN_THROUGH = 3.0
"""How many times as much that counts as explained surface does."""
_HALO = 0.012
_SEARCH_YAWS, _SEARCH_POINTS, _FINALISTS, _FINAL_POINTS = 12, 80, 16, 320


class Fit(NamedTuple):
    """Areas in square metres, for one pose or for many."""

    explained: Float[np.ndarray, "*poses"]
    overhanging: Float[np.ndarray, "*poses"]
    seen_through: Float[np.ndarray, "*poses"]

    @property
    def support(self) -> Float[np.ndarray, "*poses"]:
        return self.explained - self.overhanging - _SEEN_THROUGH * self.seen_through

    @property
    def log_ratio(self) -> Float[np.ndarray, "*poses"]:
        return NATS_A_SQUARE_METRE * self.support


class Fitter:
    """One shape against those points of a view that nothing else has explained."""

    def __init__(self, shape: Shape, view: View, cloud: Cloud, is_free: np.ndarray) -> None:
        self.shape, self.view, self.cloud = shape, view, cloud
        self.free = cloud.points[is_free]
        self.tolerance = max(0.004, 1.2 * view.noise, 0.7 * shape.pitch)

    def near(self, place: np.ndarray, reach: float, most: int) -> tuple[Points, float]:
        """At most so many of the points that it could touch, and the area that each stands for."""
        gaps = np.hypot(*(self.free[:, :2] - place[:2]).T)
        points = self.free[gaps < self.shape.radius + reach]
        stride = -(-len(points) // most) or 1
        return points[::stride], stride * self.cloud.point_area

    def judge(self, poses: Poses, points: Points, area: float | np.ndarray) -> Fit:
        local = in_frame_of(poses, points)
        nearest, voxels = self.shape.nearest(local)
        gaps = np.linalg.norm(local - nearest, axis=-1) / self.tolerance
        is_past = (gaps > 2) & (gaps < 2 + _HALO / self.tolerance) & (voxels != UNKNOWN)
        is_through = self.view.clearance(placed(poses, self.shape.probes)) > 2 * self.tolerance
        explained = np.exp(-0.5 * gaps**2).sum(-1)
        return Fit(area * explained, area * is_past.sum(-1), self.shape.area * is_through.mean(-1))

    def explains(self, pose: Poses, reach: float = 2.0) -> Bool[np.ndarray, " points"]:
        """Of the whole cloud."""
        local = in_frame_of(pose, self.cloud.points)
        gaps = np.linalg.norm(local - self.shape.nearest(local)[0], axis=-1)
        return gaps < reach * self.tolerance

    def align(
        self, poses: Poses, points: Points, first_reach: float, turns: int, may_turn: bool = True
    ) -> Poses:
        """Iterate closest points from each pose, in the plane, heeding ever nearer ones."""
        poses = poses.copy()
        turns *= points.size > 0
        for reach in np.geomspace(max(first_reach, self.tolerance), self.tolerance, turns):
            local = in_frame_of(poses, points)
            nearest, voxels = self.shape.nearest(local)
            gaps = np.einsum("...k,...k", local - nearest, local - nearest) / np.float32(reach**2)
            weights = np.where(voxels == UNKNOWN, np.float32(0.3), 1) / (1 + gaps) ** 2
            weights /= weights.sum(-1, keepdims=True)
            # As complex numbers, the best turn is the angle of one weighted sum.
            seen, own = (each[..., 0] + 1j * each[..., 1] for each in (local, nearest))
            seen_mean, own_mean = (weights * seen).sum(-1), (weights * own).sum(-1)
            moment = (weights * seen * own.conj()).sum(-1) - seen_mean * own_mean.conj()
            turn = may_turn * np.angle(moment + 1e-9)
            shift = (seen_mean - own_mean * np.exp(1j * turn)) * np.exp(1j * poses[..., 3])
            poses += np.stack([shift.real, shift.imag, 0 * turn, turn], -1)
        return poses

    def search(self, rng: np.random.Generator) -> tuple[Poses, Fit] | None:
        """The best pose anywhere: on the table, or with its top at that of the points."""
        starts, samples, areas = [], [], []
        high = self.shape.points[:, 2].max()
        for seed in cell_means(self.free * [1, 1, 0], max(0.04, self.shape.radius))[0]:
            points, area = self.near(seed, 0.01, 10**9)
            if len(points) < self.cloud.fewest:
                continue
            top, place = np.quantile(points[:, 2], 0.98), points[:, :2].mean(0)
            away = place - self.view.position[:2]
            place += 0.25 * self.shape.radius * away / (np.linalg.norm(away) + 1e-9)
            for lift in [0.0] * int(top > 0.5 * high) + [top - high] * int(top > high + _HALO):
                yaws = 2 * np.pi * (np.arange(_SEARCH_YAWS) + rng.random()) / _SEARCH_YAWS
                starts.append([[*place, lift, yaw] for yaw in yaws])
                samples.append(rng.choice(points, (1, _SEARCH_POINTS)))
                areas.append([area * len(points) / _SEARCH_POINTS])
        if not starts:
            return None
        poses = self.align(np.array(starts), np.array(samples), 0.025, 8)
        support = self.judge(poses, np.array(samples), np.array(areas)).support
        finalists = poses.reshape(-1, 4)[np.argsort(-support.ravel())[:_FINALISTS]]
        groups = np.round(finalists[:, :2] / 0.1)
        found = [self.best_of(finalists[(groups == at).all(1)]) for at in np.unique(groups, axis=0)]
        return max(found, key=lambda each: float(each[1].support))

    def match(self) -> tuple[Poses, Fit]:
        """The best pose for a shape that is taken to be all of the points, from about one side."""
        poses = np.outer(2 * np.pi * np.arange(2 * _SEARCH_YAWS) / (2 * _SEARCH_YAWS), [0, 0, 0, 1])
        middles = placed(poses, self.shape.points.mean(0, keepdims=True))[:, 0]
        poses[:, :2] = self.free[:, :2].mean(0) - middles[:, :2]
        lift = self.free[:, 2].max() - self.shape.points[:, 2].max()
        poses[:, 2] = lift * (abs(lift) > _HALO)
        return self.best_of(self.align(poses, self.near(poses[0], 0.1, _SEARCH_POINTS)[0], 0.03, 8))

    def best_of(self, poses: Poses) -> tuple[Poses, Fit]:
        """Refine poses that are near each other."""
        points, area = self.near(poses[0], 0.04 + np.ptp(poses[:, :2], 0).max(), _FINAL_POINTS)
        poses = self.align(poses, points, 0.01, 14)
        fits = self.judge(poses, points, area)
        best = fits.support.argmax()
        return poses[best], Fit(*(part[best] for part in fits))

    def yaw_chances(self, pose: Poses) -> Float[np.ndarray, " yaws"]:
        """The posterior over turns from this pose, in even steps, each at its own best place."""
        points, area = self.near(pose, 0.03, _FINAL_POINTS)
        poses = pose + np.outer(2 * np.pi * np.arange(YAWS) / YAWS, [0, 0, 0, 1])
        poses = self.align(poses, points, 0.015, 30, may_turn=False)
        return softmax(self.judge(poses, points, area).log_ratio)


def best_move(model: Points, seen: Points, move: np.ndarray) -> Float[np.ndarray, "3 4"]:
    """Refine a rigid move of a model onto the points seen of it, in all six ways."""
    tree = KDTree(model)
    for _ in range(15):
        gaps, nearest = tree.query((seen - move[:, 3]) @ move[:, :3])
        weights, own = 1 / (1 + (gaps / 0.004) ** 2) ** 2, model[nearest]
        seen_mean, own_mean = (np.average(each, 0, weights) for each in (seen, own))
        turn = Rotation.align_vectors(seen - seen_mean, own - own_mean, weights)[0].as_matrix()
        move = np.column_stack([turn, seen_mean - turn @ own_mean])
    return move
