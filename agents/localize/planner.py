"""Delivering parcels under a belief about the pose.

The whole belief enters each of the planner's three choices:

- Where to head. If the belief is split between distant places, a parcel may be left in the wrong
  one, so each hypothesis weighs that loss against a detour to a site whose view is unique.
- How to move. Every candidate motion is scored in every hypothesis, by progress less the risk of a
  bump (QMDP; Littman, Cassandra and Kaelbling 1995). Hypotheses nearer their target count for more,
  so a robot torn between two directions commits to one rather than stand between them.
- When to leave the parcel: once nearly all the hypotheses that it trusts are at the goal.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ...envs.localize.sites import survey
from ...envs.localize.task import PARCEL_REWARD, LocalizeTask
from ...envs.planar.driving import BUMP_REWARD, STEP_REWARD, commanded_motion, is_at
from ...world_models.inference import Particles
from ...world_models.localize import LocalizeModel
from ...world_models.planar.body import ROBOT_RADIUS, path_points
from ...world_models.planar.geometry import Pose
from ..planar.moves import MOVES
from ..planner import Planner
from .routes import Routes

_BUMP_STEPS = BUMP_REWARD / STEP_REWARD
_PARCEL_STEPS = -PARCEL_REWARD / STEP_REWARD
_COMMITMENT_STEPS = 12.0
"""A hypothesis this much nearer its target counts e times as much."""
_STOP_STEPS = 4.0
"""What calling at another site costs beyond the distance, in turning round."""
_SURE, _IMPATIENCE = 0.98, 0.03
"""The probability at which a parcel is left, and how much each step of waiting lowers it."""
_SAME_PLACE = 1.5
"""Metres within which two hypotheses agree on where the robot is."""


class Carried(NamedTuple):
    doubt: Float[Array, ""]
    """The probability outside the likeliest place, smoothed against sampling noise."""
    lingered: Float[Array, ""]
    """Steps spent at the goal without being sure enough to leave the parcel."""


class DeliveryPlanner(Planner):
    model: LocalizeModel
    routes: Routes
    sites: Float[Array, "sites 2"]
    distinctness: Float[Array, " sites"]

    def start(self) -> Carried:
        return Carried(jnp.zeros(()), jnp.zeros(()))

    def plan(
        self,
        key: PRNGKeyArray,
        carried: Carried,
        hypotheses: Particles,
        observation: dict[str, Array],
    ) -> tuple[Carried, Array]:
        pose, weights = hypotheses.states.pose, hypotheses.weights
        agree = jnp.hypot(pose.x[:, None] - pose.x, pose.y[:, None] - pose.y) < _SAME_PLACE
        likeliest = (agree @ weights).max()
        doubt = jnp.maximum(1 - likeliest, 0.5 * carried.doubt)

        goal = jnp.argmin(((self.sites - observation["goal"]) ** 2).sum(1))
        at_stake = _PARCEL_STEPS * observation["parcels"][0] * doubt
        targets, steps_left = self._targets(pose, goal, at_stake)
        move = self._best_move(hypotheses, targets, steps_left)

        # Where no view is unique, doubt between places cannot be cured, and is no reason to wait.
        trusted = jnp.where(self.distinctness.max() > 0, 1.0, likeliest)
        there = weights @ is_at(pose, observation["goal"]) / trusted
        leaves = there > _SURE - _IMPATIENCE * carried.lingered
        is_lingering = (there > 0.1) & (weights @ (targets == goal) > 0.9)
        lingered = jnp.where(is_lingering & ~leaves, carried.lingered + 1, 0.0)
        action = jnp.append(jnp.where(leaves, 0.0, move), jnp.where(leaves, 1.0, 0.0))
        return Carried(doubt, lingered), action

    def _targets(
        self, pose: Pose, goal: Int[Array, ""], at_stake: Float[Array, ""]
    ) -> tuple[Int[Array, " hypotheses"], Float[Array, " hypotheses"]]:
        """For each hypothesis, the site to make for first, and the steps to it."""
        sites = jnp.arange(len(self.sites))
        to_site = self.routes.steps(Pose(*(part[:, None] for part in pose)), sites)
        onward = self.routes.steps(Pose(self.sites[:, 0], self.sites[:, 1], 0.0), goal)
        onward = jnp.where(sites == goal, 0.0, onward + _STOP_STEPS)
        total = to_site + onward + at_stake * (1 - self.distinctness)
        targets = jnp.argmin(total, axis=1)
        return targets, jnp.take_along_axis(to_site, targets[:, None], 1)[:, 0]

    def _best_move(
        self,
        hypotheses: Particles,
        targets: Int[Array, " hypotheses"],
        steps_left: Float[Array, " hypotheses"],
    ) -> Float[Array, "2"]:
        start = Pose(*(part[:, None] for part in hypotheses.states.pose))
        motions = commanded_motion(jnp.asarray(MOVES))
        end = start.compose(motions)

        # The heavy-tailed chance that slipping closes the gap to the nearest wall on the way.
        midway, at_end = (
            self.model.clearance.at(*point) for point in path_points(start, end)[1::2]
        )
        gap = jnp.minimum(midway, at_end) - ROBOT_RADIUS
        risk = jax.nn.sigmoid(-1.3 * gap / self.model.wheels.scales(motions).x) * (MOVES[0] != 0)

        saved = (steps_left[:, None] - self.routes.steps(end, targets[:, None])).clip(-3.0, 3.0)
        say = jax.nn.softmax(hypotheses.log_weights - steps_left / _COMMITMENT_STEPS)
        worth = say @ ((1 - risk) * saved) - _BUMP_STEPS * (hypotheses.weights @ risk)
        return jnp.asarray(MOVES)[:, jnp.argmax(worth)]


def make_planner(task: LocalizeTask) -> DeliveryPlanner:
    routes = Routes.build(task.model, np.asarray(task.sites))
    distinctness = survey(task.model, task.sites).distinctness
    return DeliveryPlanner(32, task.model, routes, task.sites, distinctness)
