"""The points that the table does not explain, and their parting into objects."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, KDTree

from .frames import Points, View
from .shapes import cell_means

LEAST_HEIGHT, GREATEST_HEIGHT, GREATEST_RANGE, GREATEST_WIDTH = 0.008, 0.8, 3.0, 0.9
"""Of what is taken for an object, in metres."""
LEAST_AREA = 6e-4
"""In square metres."""
_FINEST, _LINK = 0.005, 0.014
_LEDGE_AREA, _LEDGE_DEPTH, _LEAST_RISE = 12e-4, 0.005, 0.025
_WALL = 0.007


class Cloud(NamedTuple):
    """The points above the table, thinned to an even spacing."""

    points: Float[np.ndarray, "points 3"]
    spacing: float
    of_pixel: Int[np.ndarray, "rows columns"]
    """The point that each pixel went to, or -1."""

    @classmethod
    def of(cls, view: View) -> Self:
        depths, heights = view.frame.depths, view.points[..., 2]
        # Noise runs along the ray, so the less steep that is, the less it shows in the height.
        least = np.maximum(LEAST_HEIGHT, 3.5 * view.noise * view.position[2] / depths)
        is_raised = (heights > least) & (heights < GREATEST_HEIGHT) & (depths < GREATEST_RANGE)
        footprint = np.median(depths[is_raised]) if is_raised.any() else 0.0
        spacing = max(_FINEST, 1.2 * float(footprint) / view.frame.intrinsics.fx)
        of_pixel = np.full(depths.shape, -1)
        points, of_pixel[is_raised] = cell_means(view.points[is_raised], spacing)
        return cls(points, spacing, of_pixel)

    @property
    def point_area(self) -> float:
        return self.spacing**2

    @property
    def fewest(self) -> float:
        """Points that can make an object."""
        return max(LEAST_AREA / self.point_area, 8)

    def parts(self, is_counted: Bool[np.ndarray, " points"]) -> list[Int[np.ndarray, " members"]]:
        """Those that hang together and are the size of an object, largest first."""
        counted = np.flatnonzero(is_counted)
        if len(counted) < self.fewest:
            return []
        link = max(_LINK, 2.2 * self.spacing)
        pairs = KDTree(self.points[counted]).query_pairs(link, output_type="ndarray")
        links = coo_array((np.ones(len(pairs), bool), pairs.T), (len(counted),) * 2)
        labels = connected_components(links, directed=False)[1]
        sizes = np.bincount(labels)
        large = [label for label in np.argsort(-sizes) if sizes[label] >= self.fewest]
        parts = [counted[labels == label] for label in large]
        return [part for part in parts if np.ptp(self.points[part], 0).max() < GREATEST_WIDTH]

    def objects(self, is_counted: Bool[np.ndarray, " points"]) -> list[Int[np.ndarray, " members"]]:
        """Parts, with the two walls of a hollow thing joined, and stacks cut apart."""
        joined: list[np.ndarray] = []
        for part in self.parts(is_counted):
            for index, other in enumerate(joined):
                if _are_one_vessel(self.points[part], self.points[other]):
                    joined[index] = np.concatenate([other, part])
                    break
            else:
                joined.append(part)
        return [piece for part in joined for piece in self.unstacked(part)]

    def unstacked(self, part: Int[np.ndarray, " members"]) -> list[Int[np.ndarray, " members"]]:
        """Cut where something stands in the midst of a wider level top, lowest first."""
        points = self.points[part]
        heights = np.sort(points[:, 2])
        near = np.diff(np.searchsorted(heights, heights[:, None] + [-_LEDGE_DEPTH, _LEDGE_DEPTH]))
        above = len(heights) - np.searchsorted(heights, heights + 3 * _LEDGE_DEPTH)
        near = near[:, 0] * (above > 2 * self.fewest) * (heights < heights[-1] - _LEAST_RISE)
        if near.max() * self.point_area < _LEDGE_AREA:
            return [part]
        level = heights[near.argmax()]
        is_upper = points[:, 2] > level + 1.5 * _LEDGE_DEPTH
        ledge, upper = points[np.abs(points[:, 2] - level) < _LEDGE_DEPTH], points[is_upper]
        is_wider = outline(upper).volume < 0.7 * outline(np.concatenate([ledge, upper])).volume
        # A slope has as many points just above any level as at it.
        is_flat = np.sum(is_upper & (points[:, 2] < level + 3.5 * _LEDGE_DEPTH)) < 0.4 * len(ledge)
        if not (is_flat and is_wider and is_over(ledge, upper.mean(0))):
            return [part]
        uppers = self.parts(np.isin(np.arange(len(self.points)), part[is_upper]))
        return [part[~is_upper], *(each for upper in uppers for each in self.unstacked(upper))]


def _are_one_vessel(one: Points, other: Points) -> bool:
    """Whether they are as high as each other, and their rims lie on one circle."""
    tops = one[:, 2].max(), other[:, 2].max()
    is_near = np.linalg.norm(one.mean(0) - other.mean(0)) < 0.3
    if not is_near or abs(tops[0] - tops[1]) > 0.015 or min(tops) < 0.03:
        return False
    rims = [each[each[:, 2] > min(tops) - 0.02, :2] - one[0, :2] for each in (one, other)]
    both = np.concatenate(rims).astype(float)
    terms, weights = np.column_stack([2 * both, np.ones(len(both))]), np.ones(len(both))
    misses, radius = weights, 0.0
    for _ in range(6):
        *centre, rest = np.linalg.lstsq(terms * weights[:, None], weights * (both**2).sum(1))[0]
        radius = np.sqrt(max(rest + np.dot(centre, centre), 0))
        misses = np.abs(np.linalg.norm(both - centre, axis=1) - radius)
        weights = 1 / (1 + (misses / _WALL) ** 2)
    is_round = all(np.mean(each < _WALL) > 0.7 for each in np.split(misses, [len(rims[0])]))
    return is_round and radius < min(0.2, 0.7 * max(np.ptp(rim, 0).max() for rim in rims))


def outline(points: Points) -> ConvexHull:
    """As seen from above. Each point is made a speck, so that even one has an outline."""
    speck = 1e-3 * np.array([[1, 0], [-1, 1], [-1, -1]])
    return ConvexHull((points[:, None, :2] + speck).reshape(-1, 2))


def is_over(points: Points, place: Float[np.ndarray, "3"]) -> bool:
    """Whether the place is within a centimetre of the points' outline."""
    return bool((outline(points).equations @ np.append(place[:2], 1)).max() < 0.01)
