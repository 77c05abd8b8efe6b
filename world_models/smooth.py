"""Models whose state is a few dozen numbers that drift smoothly, with the odd sudden change.

Such a model states its means and its noises. Sampling and the likelihood follow from those here,
and `GaussianFilter` reads the same statement.
"""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.stats import norm
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from .model import Evidence, State, WorldModel
from .noise import quick_normals, split, to_normal, uniforms
from .trees import Struct

Offset = Float[Array, " dims"]
"""A small step from one state to another."""


class Changes(NamedTuple):
    """What may suddenly happen as a step begins. At most one kind does."""

    chances: Float[Array, " kinds"]
    means: Float[Array, "kinds dims"]
    roots: Float[Array, "kinds dims ways"]
    """Times standard normal numbers, the spread about the mean."""


class Sensor(Struct):
    """Gives numbers with independent normal errors, each of which may be a stray instead."""

    leading: ClassVar[int | None] = None
    """If it depends only on the first few coordinates of an offset, how many."""

    def expected(self, model: Any, state: State) -> Float[Array, " numbers"]:
        raise NotImplementedError

    def noise(self, expected: Float[Array, " numbers"]) -> Float[ArrayLike, "#numbers"]:
        """Standard deviations."""
        raise NotImplementedError

    def is_on(self, given: Any) -> Bool[ArrayLike, "#numbers"]:
        """A number that is off reads zero, and says nothing."""
        return True

    @property
    def strays(self) -> tuple[float, float] | None:
        """The chance of a stray, and the greatest one: they are uniform from zero to that."""
        return None

    def sample(self, key: PRNGKeyArray, expected: Float[Array, " numbers"], given: Any) -> Array:
        reading = expected + self.noise(expected) * quick_normals(key, len(expected))
        if self.strays:
            (share, greatest), luck = (
                self.strays,
                uniforms(jax.random.fold_in(key, 1), len(expected)),
            )
            reading = jnp.where(luck < share, greatest * luck / share, reading)
        return jnp.where(self.is_on(given), reading, 0.0)

    def log_parts(
        self, reading: Array, expected: Array, spread: ArrayLike
    ) -> tuple[Float[Array, " numbers"], Float[Array, " numbers"]]:
        """The log-density of each number being sound and as read, and of its being a stray."""
        sound = norm.logpdf(reading, expected, spread)
        if not self.strays:
            return sound, jnp.full_like(sound, -jnp.inf)
        share, greatest = self.strays
        is_possible = (reading >= 0) & (reading <= greatest)
        stray = jnp.where(is_possible, jnp.log(share / greatest), -jnp.inf)
        return jnp.log1p(-share) + sound, stray


class SmoothModel(WorldModel):
    """A step is perhaps a sudden change, then `mean_transition`, then normal noise."""

    def moved(self, state: State, offset: Offset) -> State:
        raise NotImplementedError

    def offset(self, state: State, centre: State) -> Offset:
        """What moves `centre` to `state`."""
        raise NotImplementedError

    def prior(self) -> tuple[State, Offset]:
        """The centre, and each coordinate's standard deviation about it."""
        raise NotImplementedError

    def mean_transition(self, state: State, given: Any) -> State:
        raise NotImplementedError

    def jitter(self, normals: Offset) -> Offset:
        """A step's noise: a linear function of standard normal numbers."""
        raise NotImplementedError

    def changes(self) -> Changes:
        raise NotImplementedError

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        """A reading has an array for each. The first is the one in which sudden changes show."""
        raise NotImplementedError

    def sample_prior(self, key: PRNGKeyArray, given: Any) -> State:
        centre, spreads = self.prior()
        return self.moved(centre, spreads * to_normal(uniforms(key, len(spreads))))

    def sample_transition(self, key: PRNGKeyArray, state: State, given: Any) -> State:
        chances, means, roots = self.changes()
        _, dims, ways = roots.shape
        kind_key, noise_key = split(key)
        luck, normals = uniforms(kind_key, 1), quick_normals(noise_key, ways + dims)
        ends = jnp.cumsum(chances)
        happens = (luck >= ends - chances) & (luck < ends)
        terms = jnp.concatenate([means[:, None], jnp.swapaxes(roots, 1, 2)], axis=1)
        change = jnp.outer(happens, jnp.append(1, normals[:ways])).ravel() @ terms.reshape(-1, dims)
        state = self.mean_transition(self.moved(state, change), given)
        return self.moved(state, self.jitter(normals[ways:]))

    def sample_reading(self, key: PRNGKeyArray, state: State, given: Any) -> tuple[Array, ...]:
        keys = split(key, len(self.sensors))
        return tuple(
            sensor.sample(key, sensor.expected(self, state), given)
            for key, sensor in zip(keys, self.sensors, strict=True)
        )

    def log_likelihood(self, state: State, evidence: Evidence) -> Float[Array, ""]:
        total = jnp.zeros(())
        for sensor, reading in zip(self.sensors, evidence.reading, strict=True):
            expected = sensor.expected(self, state)
            each = jnp.logaddexp(*sensor.log_parts(reading, expected, sensor.noise(expected)))
            total += jnp.where(sensor.is_on(evidence.given), each, 0.0).sum()
        return total
