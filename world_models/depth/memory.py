"""The objects on a table: learnt on sight, followed while hidden, and known again when back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import softmax

from beliefgym.errors import InputError

from .contacts import Body, Contact, contact_of
from .fitting import Fitter, best_move
from .frames import Points, View
from .segments import LEAST_AREA, Cloud
from .shapes import UNKNOWN, Poses, Shape, in_frame_of, placed, rests_of, turn_of

MOST_VIEWS, MOST_THINGS = 5, 64
_NEW_SIDE, _NEW_SHARE = np.cos(np.radians(30)), 0.25
"""A view is learnt from if it is from this far round, or if this share of it is new."""
_STEP, _TURN_STEP, _WIDEST = 0.006, 0.12, 0.15
"""Metres and radians by which a thing may stray from its course in a frame; and in all."""
_RECOGNISED = 0.45
"""The share of some points that a lost thing must explain. The rest may be a side not yet seen."""
_DRAWS, _FRINGE = 24, 0.03
_CLEAN, _LEAST_SHOWN = 0.55, 0.08
"""A fit must keep this share of what it explains, and a model show this share of its surface."""


class Model(NamedTuple):
    points: Points
    rests: list[tuple[Float[np.ndarray, "3 4"], Shape]]
    """Each way in which it can lie: the move that lays it so, and its shape then."""

    @classmethod
    def of(cls, points: Points) -> "Model":
        moves = rests_of(points)
        return cls(points, [(m, Shape.whole(points @ m[:, :3].T + m[:, 3])) for m in moves])


@dataclass
class Thing:
    name: str
    shape: Shape
    pose: Poses
    rest: Float[np.ndarray, "3 4"] | None = None
    """From its model's frame to its shape's, if it has a model."""
    status: Literal["seen", "hidden", "gone"] = "seen"
    """It is gone when no place near its course could hide it."""
    velocity: Float[np.ndarray, "4"] = field(default_factory=lambda: np.zeros(4))
    """A frame."""
    spread: float = 0.0
    """Of its place, in metres."""
    shown: float = 1.0
    """The share of its known surface that the last view showed."""
    sides: list[np.ndarray] = field(default_factory=list)
    """The directions from which its shape was learnt."""

    @property
    def points(self) -> Points:
        return placed(self.pose, self.shape.points)


class SceneMemory:
    """Call `see` on each view in turn. Each of the `models` is looked for once in a scene."""

    def __init__(
        self, models: Mapping[str, Points] | None = None, are_still: bool = False, seed: int = 0
    ) -> None:
        for name in models or ():
            if re.fullmatch(r"table|object-\d+", name):
                raise InputError(f"The name of the model {name!r} is taken. Rename it.")
        self.things: list[Thing] = []
        self._models = {name: Model.of(points) for name, points in (models or {}).items()}
        self._are_still, self._rng, self._named = are_still, np.random.default_rng(seed), 0

    def see(self, view: View) -> Int[np.ndarray, "rows columns"]:
        """Returns each pixel's index in `things`, or -1."""
        self._forget()
        self._view, self._cloud = view, Cloud.of(view)
        self._owners = np.full(len(self._cloud.points), -1)
        for thing in sorted(self.things, key=lambda thing: (thing.spread, -thing.shape.area)):
            if thing.status != "gone":
                self._follow(thing)
        self._extend_claims()
        self._find_models()
        for part in self._cloud.objects(self._owners < 0):
            self._meet(np.isin(np.arange(len(self._owners)), part))
        for index, thing in enumerate(self.things):
            self._learn(thing, self._cloud.points[self._owners == index])
        return np.append(self._owners, -1)[self._cloud.of_pixel]

    def contacts(self) -> dict[str, Contact]:
        """The scene graph of the things that are there."""
        there = [thing for thing in self.things if thing.status != "gone"]
        bodies = {thing.name: Body(thing.points, thing.rest is not None) for thing in there}
        return {name: contact_of(name, bodies, self._view) for name in bodies}

    def yaw_chances(self, thing: Thing) -> Float[np.ndarray, " yaws"]:
        """From the last view alone, in even steps from the thing's own yaw."""
        is_free = np.isin(self._owners, [-1, self._index(thing)])
        return self._fitter(thing.shape, is_free).yaw_chances(thing.pose)

    def to_camera(self, thing: Thing) -> Float[np.ndarray, "3 4"]:
        """From its model's frame, or else from its shape's."""
        move = np.column_stack([turn_of(thing.pose), thing.pose[:3]])
        if thing.rest is not None:
            move = move @ np.vstack([thing.rest, [0, 0, 0, 1]])
            own = self._cloud.points[self._owners == self._index(thing)]
            if len(own) >= self._cloud.fewest:
                move = best_move(self._models[thing.name].points, own, move)
        return self._view.axes @ (move - np.outer(self._view.position, [0, 0, 0, 1]))

    def _follow(self, thing: Thing) -> None:
        """Weigh draws from round its course, both as they are and moved onto the points."""
        fitter, course = self._fitter(thing.shape, self._owners < 0), thing.pose + thing.velocity
        spread = min(thing.spread + _STEP + 0.2 * float(np.linalg.norm(thing.velocity)), _WIDEST)
        scales = np.array([spread, spread, 1, _TURN_STEP * (spread / _STEP) ** 0.3])
        # A sliver says little about a turn, or about speed.
        may_turn = thing.shown > 0.3
        steps = self._rng.normal(size=(_DRAWS, 4)) * [1, 1, 0, may_turn] * scales
        poses = np.vstack([course, thing.pose, course + steps])[: 1 if self._are_still else None]
        points, area = fitter.near(course, 0.02 + 2 * spread, 200)
        if len(points) >= self._cloud.fewest and not self._are_still:
            poses = np.vstack([poses, fitter.align(poses[:10], points, 2 * spread, 8, may_turn)])
        fits = fitter.judge(poses, points, area)
        is_shown = (fits.explained > LEAST_AREA / 2) & (fits.support > _CLEAN * fits.explained)
        is_shown |= self._are_still & (fits.explained > LEAST_AREA / 2)
        log_priors = -2.5 * np.log1p(np.square((poses - course) / scales).sum(1) / 2)
        ratios = np.where(is_shown, fits.log_ratio, np.minimum(fits.log_ratio, 0))
        weights = softmax(ratios + log_priors)
        best = weights.argmax()
        thing.shown = float(fits.explained[best] / thing.shape.area)

        if is_shown[best]:
            trust = 0.5 * (thing.status == "seen") * min(1.0, thing.shown / 0.2) ** 2
            thing.velocity = thing.velocity + trust * (poses[best] - course) * [1, 1, 0, 0]
            self._claim(thing, poses[best], fitter.explains(poses[best]))
        elif fits.seen_through[best] > 0.2 * thing.shape.area and not self._are_still:
            thing.status, thing.velocity = "gone", np.zeros(4)
        else:
            thing.status, thing.pose = "hidden", poses[best]
            thing.spread = 0.0 if self._are_still else spread

    def _extend_claims(self) -> None:
        """Points that adjoin a thing's own, and lie where its shape is unknown, are more of it."""
        if np.sum(self._owners < 0) < self._cloud.fewest:
            return
        for part in self._cloud.parts(np.ones(len(self._owners), bool)):
            owners, counts = np.unique(self._owners[part], return_counts=True)
            for owner in (owner for owner in owners[np.argsort(-counts)] if owner >= 0):
                thing = self.things[owner]
                local = in_frame_of(thing.pose, self._cloud.points[part])
                nearest, voxels = thing.shape.nearest(local)
                is_left = self._owners[part] < 0
                # So is a mere fringe, which a pose that is a little out leaves over.
                is_fringe = np.all(np.linalg.norm(local - nearest, axis=1)[is_left] < _FRINGE)
                self._owners[part[is_left & ((voxels == UNKNOWN) | is_fringe)]] = owner

    def _find_models(self) -> None:
        """The best fit of all takes its points first, and then the others look again."""
        seen = {thing.name for thing in self.things if thing.status == "seen"}
        finds: dict = {name: self._find(name) for name in self._models if name not in seen}
        while finds := {name: find for name, find in finds.items() if find}:
            name = max(finds, key=lambda name: finds[name][0])
            _, found, is_own = finds.pop(name)
            earlier = next((thing for thing in self.things if thing.name == name), None)
            self.things += [] if earlier else [found]
            thing = earlier or found
            thing.shape, thing.rest = found.shape, found.rest
            self._claim(thing, found.pose, is_own)
            for other, find in finds.items():
                finds[other] = self._find(other) if find and (find[2] & is_own).any() else find

    def _find(self, name: str) -> tuple[float, Thing, Bool[np.ndarray, " points"]] | None:
        is_free, finds = np.zeros(len(self._owners), bool), []
        for part in self._cloud.parts(self._owners < 0):
            is_free[part] = True
        for rest, shape in self._models[name].rests:
            fitter = self._fitter(shape, is_free)
            if found := fitter.search(self._rng):
                pose, fit = found
                if fit.support > max(_CLEAN * fit.explained, _LEAST_SHOWN * shape.area):
                    thing = Thing(name, shape, pose, rest)
                    finds.append((float(fit.support), thing, fitter.explains(pose, 2.5)))
        return max(finds, key=lambda find: find[0], default=None)

    def _meet(self, is_own: Bool[np.ndarray, " points"]) -> None:
        """These points are a thing that was lost, if one explains enough of them, or a new one."""
        points, best = self._cloud.points[is_own], None
        if self._is_scrap(points):
            return
        wanted = _RECOGNISED * len(points) * self._cloud.point_area
        for thing in [] if self._are_still else self.things:
            if thing.status == "seen" or thing.rest is not None:
                continue
            if abs(np.ptp(thing.shape.points[:, 2]) - np.ptp(points[:, 2])) > 0.025:
                continue
            pose, fit = self._fitter(thing.shape, is_own).match()
            if fit.support > wanted:
                wanted, best = fit.support, (thing, pose)
        if best is None:
            self._named += 1
            pose = np.array([*points[:, :2].mean(0), 0, 0])
            shape = Shape.unseen(in_frame_of(pose, points), self._cloud.spacing)
            best = Thing(f"object-{self._named}", shape, pose), pose
            self.things.append(best[0])
        self._claim(*best, is_own)

    def _learn(self, thing: Thing, own: Points) -> None:
        if thing.rest is not None or len(thing.sides) >= MOST_VIEWS or not len(own):
            return
        side = in_frame_of(thing.pose, self._view.position[None])[0]
        side /= np.linalg.norm(side)
        if thing.sides and max(side @ other for other in thing.sides) > _NEW_SIDE:
            local = in_frame_of(thing.pose, own)
            gaps = np.linalg.norm(local - thing.shape.nearest(local)[0], axis=1)
            if np.mean(gaps > 2.5 * thing.shape.pitch) < _NEW_SHARE:
                return
        thing.shape, thing.sides = (
            thing.shape.after(self._view, thing.pose, own),
            [*thing.sides, side],
        )

    def _claim(self, thing: Thing, pose: Poses, is_own: Bool[np.ndarray, " points"]) -> None:
        thing.status, thing.pose, thing.spread = "seen", pose, 0.0
        self._owners[is_own & (self._owners < 0)] = self._index(thing)

    def _is_scrap(self, points: Points, of: Thing | None = None) -> bool:
        """Whether all the points are close to the surface of some larger thing."""
        for thing in self.things:
            if (
                thing is not of
                and thing.status != "gone"
                and len(thing.shape.points) > 4 * len(points)
            ):
                local = in_frame_of(thing.pose, points)
                if np.linalg.norm(local - thing.shape.nearest(local)[0], axis=1).max() < _FRINGE:
                    return True
        return False

    def _forget(self) -> None:
        """Lost scraps of other things; and the oldest that are lost, so that costs do not grow."""
        self.things = [
            thing
            for thing in self.things
            if thing.status == "seen"
            or thing.rest is not None
            or not self._is_scrap(thing.points, thing)
        ]
        lost = [thing for thing in self.things if thing.status != "seen"]
        for thing in lost[: max(0, len(self.things) - MOST_THINGS)]:
            del self.things[self._index(thing)]

    def _index(self, thing: Thing) -> int:
        return [each.name for each in self.things].index(thing.name)

    def _fitter(self, shape: Shape, is_free: Bool[np.ndarray, " points"]) -> Fitter:
        return Fitter(shape, self._view, self._cloud, is_free)
