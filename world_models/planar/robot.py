"""A robot on a known map: the prior, motion and proposals that every localization model shares.

All methods take states of any batch shape, so the filter calls them on whole batches.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from ..inference import FromPrior, Proposal
from ..model import Evidence, WorldModel
from ..noise import to_normal, uniforms
from ..queries import Continuous, Query
from .geometry import Pose, wrap_angle
from .grids import Region
from .sensor import Quality, SensorHealth
from .wheels import Wheels


class Robot(NamedTuple):
    """The hidden state."""

    pose: Pose
    """In the plan frame."""
    quality: Quality
    motion: Pose
    """The last step's attempted motion, in the frame of the pose before it."""
    bumped: Bool[Array, "*batch"]
    """A wall stopped that motion."""
    renewed: Bool[Array, "*batch"]
    """The sensor's quality was drawn afresh on that step."""


def at_rest(pose: Pose, quality: Quality) -> Robot:
    """A robot that has no last step."""
    zero, no = jnp.zeros_like(pose.x), jnp.zeros_like(pose.x, bool)
    return Robot(pose, quality, Pose(zero, zero, zero), no, no)


def next_robot(
    key: PRNGKeyArray,
    robot: Robot,
    odometry: Pose,
    wheels: Wheels,
    health: SensorHealth,
    drive: Callable[[Pose, Pose], tuple[Pose, Array]],
) -> Robot:
    """A sample of the next step. `drive` says where a motion ends, and if a wall stopped it."""
    uniform = uniforms(key, 8, jnp.shape(robot.pose.x))
    motion = wheels.motion(uniform[:5], odometry)
    renewed = uniform[5] < health.renewal_rate
    pose, bumped = drive(robot.pose, motion)
    quality = health.after(robot.quality, renewed).at(to_normal(uniform[6:]))
    return Robot(pose, quality, motion, bumped, renewed)


class RobotModel(WorldModel):
    """Subclasses add a likelihood. Their `given` has the step's `odometry`, a `Pose`."""

    floor: Region
    """Where the robot may be at first."""
    wheels: Wheels
    health: SensorHealth

    def drive(self, pose: Pose, motion: Pose) -> tuple[Pose, Bool[Array, "*batch"]]:
        """Where a motion ends, and whether a wall stopped it. By default walls stop nothing."""
        return pose.compose(motion), jnp.zeros_like(motion.x, bool)

    def sample_prior(self, key: PRNGKeyArray, given: Any, shape: tuple[int, ...] = ()) -> Robot:
        uniform = uniforms(key, 6, shape)
        return at_rest(self.floor.pose(uniform[:4]), self.health.healthy.at(to_normal(uniform[4:])))

    def prior_log_density(self, state: Robot, given: Any) -> Float[Array, "*batch"]:
        return self.floor.log_density(state.pose) + self.health.healthy.log_density(state.quality)

    def sample_transition(self, key: PRNGKeyArray, state: Robot, given: Any) -> Robot:
        return next_robot(key, state, given.odometry, self.wheels, self.health, self.drive)

    def transition_log_density(
        self, state: Robot, parent: Robot, given: Any
    ) -> Float[Array, "*batch"]:
        """The density of the motion and the quality, from which the rest of the state follows."""
        return (
            self.wheels.log_density(state.motion, given.odometry)
            + log_chance(state.renewed, self.health.renewal_rate)
            + self.health.after(parent.quality, state.renewed).log_density(state.quality)
        )

    def log_likelihoods(self, states: Robot, evidence: Evidence) -> Float[Array, " states"]:
        return self.log_likelihood(states, evidence)

    @property
    def queries(self) -> Mapping[str, Query]:
        return {"pose": pose_query(self.floor.area, lambda robot: robot.pose)}


def pose_query(area: float, pose_of: Callable[[Any], Pose]) -> Continuous:
    """The pose, to 5 cm and about 2 degrees, somewhere on `area` square metres."""
    return Continuous(
        lambda state: jnp.stack(pose_of(state)),
        (0.05, 0.05, 0.035),
        2 * math.pi * area,
        angles=(2,),
    )


def log_chance(happened: Bool[ArrayLike, "*batch"], chance: float) -> Float[Array, "*batch"]:
    return jnp.where(happened, jnp.log(chance), jnp.log1p(-chance))


def _nudges(key: PRNGKeyArray, count: int, smallest: float) -> Float[Array, "5 states"]:
    """Steps whose size is log-uniform from `smallest` to 1, so that some suit any posterior."""
    uniform = uniforms(key, 6, (count,))
    return (2 * uniform[1:] - 1) * jnp.exp(math.log(smallest) * uniform[0])


class Anywhere(FromPrior):
    """Draws from the prior, and moves in pose and sensor quality."""

    def draw(
        self, model: RobotModel, key: PRNGKeyArray, parents: None, evidence: Evidence, count: int
    ) -> Robot:
        return model.sample_prior(key, evidence.given, (count,))

    def perturb(
        self, model: RobotModel, key: PRNGKeyArray, states: Robot, parents: None, evidence: Evidence
    ) -> Robot:
        dx, dy, turn, noise, outliers = _nudges(key, len(states.bumped), smallest=0.05)
        x, y, theta = states.pose
        pose = Pose(x + 0.5 * dx, y + 0.5 * dy, wrap_angle(theta + 0.3 * turn))
        log_noise, outlier_logit = states.quality
        return at_rest(pose, Quality(log_noise + 0.5 * noise, outlier_logit + outliers))


class FromOdometry(Proposal):
    """Draws from the transition, with the sensor's rare renewal made common enough to be seen."""

    renewal_rate: float = 0.04

    def _eager(self, model: RobotModel) -> RobotModel:
        return model.replace(health=model.health.replace(renewal_rate=self.renewal_rate))

    def draw(
        self, model: RobotModel, key: PRNGKeyArray, parents: Robot, evidence: Evidence, count: int
    ) -> Robot:
        return self._eager(model).sample_transition(key, parents, evidence.given)

    def log_ratios(
        self, model: RobotModel, states: Robot, parents: Robot, evidence: Evidence
    ) -> Float[Array, " states"]:
        return (
            model.log_likelihoods(states, evidence)
            + log_chance(states.renewed, model.health.renewal_rate)
            - log_chance(states.renewed, self.renewal_rate)
        )

    def log_densities(
        self, model: RobotModel, states: Robot, parents: Robot, evidence: Evidence
    ) -> Float[Array, " states"]:
        return self._eager(model).transition_log_density(states, parents, evidence.given)

    def perturb(
        self,
        model: RobotModel,
        key: PRNGKeyArray,
        states: Robot,
        parents: Robot,
        evidence: Evidence,
    ) -> Robot:
        nudges = 5 * _nudges(key, len(states.bumped), smallest=0.06)
        scales = model.wheels.scales(evidence.given.odometry)
        spread = model.health.after(parents.quality, states.renewed).spread
        values, sizes = (*states.motion, *states.quality), (*scales, *spread)
        moved = [v + size * nudge for v, size, nudge in zip(values, sizes, nudges, strict=True)]
        pose, bumped = model.drive(parents.pose, Pose(*moved[:3]))
        return Robot(pose, Quality(*moved[3:]), Pose(*moved[:3]), bumped, states.renewed)
