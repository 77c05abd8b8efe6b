"""The network of `drone`: a filter whose gains and doubts are learnt.

It carries a pose and a velocity forward by the IMU's readings alone, and compares the fix and the
rays with what it would expect from there on the known field. A GRU reads those differences, with
the IMU and the action. It says how far to correct for each, what the wind and the body are like,
and how unsure it all is. It is told nothing of how the drone flies, or of any noise.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.nn import log_softmax, logsumexp
from jax.scipy.stats import norm
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.drone.field import CEILING, PAD, Obstacles
from ...world_models.drone.flight import WEIGHT
from ...world_models.drone.model import DroneModel
from ...world_models.drone.sensors import FOCAL_LENGTH, PIXELS, REACH, cameras
from ...world_models.drone.state import DIMS, Drone, by_field, moved, offset_between, offset_of
from ...world_models.drone.triples import FORWARD, UP, Attitude, Triple, stacked
from ...world_models.drone.wind import LEAD
from ...world_models.noise import opposed_normals
from ..network import BeliefNetwork, gru_step

WIDTH, COMPONENTS = 96, 2
_FEATURES, _CLUES, _CARRIED = 62, 12, 9
_ACROSS = (np.arange(PIXELS, dtype=np.float32) - (PIXELS - 1) / 2) / FOCAL_LENGTH
_RAYS = Triple(np.float32(1), -np.tile(_ACROSS, PIXELS), -np.repeat(_ACROSS, PIXELS))
"""In the body's frame, one metre deep."""
_LEADS = np.array([1.0, LEAD, LEAD], np.float32)


def _scales() -> Float[Array, " dims"]:
    """About how wide each coordinate's doubt is, so that the outputs are all near one."""
    return offset_of(
        position=0.1,
        attitude=0.02,
        velocity=0.1,
        rates=0.03,
        speeds=0.03,
        steady=1.5,
        gusts=0.7,
        eddies=0.4,
        log_mass=0.05,
        log_drag=0.15,
        log_health=0.05,
        biases=np.repeat(np.array([0.1, 0.01], np.float32), 3),
    )


class Memory(NamedTuple):
    state: Float[Array, " width"]
    position: Float[Array, "3"]
    attitude: Float[Array, "4"]
    velocity: Float[Array, "3"]
    imu: Float[Array, "6"]
    """The last reading."""
    has_begun: Bool[Array, ""]


class DroneNetwork(BeliefNetwork):
    def __init__(self, model: DroneModel, rngs: nnx.Rngs) -> None:
        self.period, self.hover_speed = model.flight.period, model.flight.vehicle.hover_share**0.5
        # As tuples these belong to the network's definition, and stay out of its weights.
        self.field = tuple(
            tuple(map(tuple, np.asarray(leaf).tolist()))
            for leaf in jax.tree.leaves(model.obstacles)
        )
        blank = {"kernel_init": nnx.initializers.zeros, "rngs": rngs}
        self.encoder = nnx.Linear(_FEATURES, WIDTH, rngs=rngs)
        self.from_input = nnx.Linear(WIDTH, 3 * WIDTH, rngs=rngs)
        self.from_state = nnx.Linear(WIDTH, 3 * WIDTH, use_bias=False, rngs=rngs)
        self.gains = nnx.Linear(WIDTH, _CARRIED * (_CLUES + 1), **blank)
        self.hidden = nnx.Linear(WIDTH + 6, 2 * WIDTH, rngs=rngs)
        self.head = nnx.Linear(
            2 * WIDTH,
            COMPONENTS * (2 * DIMS + 1),
            kernel_init=nnx.initializers.normal(0.01),
            rngs=rngs,
        )

    def blank_memory(self) -> Memory:
        level, still = jnp.array([1.0, 0.0, 0.0, 0.0]), jnp.zeros(3)
        return Memory(
            jnp.zeros(WIDTH), jnp.asarray(PAD), level, still, jnp.zeros(6), jnp.array(False)
        )

    def advance(self, memory: Memory, evidence: Evidence) -> Memory:
        (action, has_fix), (inertial, rays) = evidence
        imu, step = inertial[:6], self.period * memory.has_begun
        position, attitude, velocity = _reckon(memory, imu, step)
        heading = _heading(attitude)

        to_fix = heading.to_body(Triple.of(inertial[6:]) - position).array * has_fix
        pulls, sights = _compare(self._obstacles, position, attitude, heading, rays)
        clues = jnp.tanh(jnp.concatenate([to_fix, 5 * pulls]))
        force = heading.to_body(attitude.to_world(Triple.of(imu[:3])) + WEIGHT)
        features = [
            (imu - np.array([0, 0, 9.8, 0, 0, 0], np.float32))
            * np.array([1, 1, 0.4] + [0.4] * 3, "f4"),
            (imu - memory.imu) * memory.has_begun,
            action,
            stacked(has_fix, memory.has_begun, position.z - 1.5).astype(float),
            attitude.to_body(UP).array * 2,
            attitude.to_body(velocity).array * 0.4,
            heading.to_body(velocity).array * 0.4,
            heading.to_body(FORWARD).array,
            force.array * 0.2,
            # What the rotors' drag says of the wind, if it is as the accelerometer feels it.
            attitude.to_world(Triple(imu[0], imu[1], 0.0)).array,
            velocity.array * 0.4,
            clues,
            sights,
        ]
        encoded = jax.nn.silu(self.encoder(jnp.clip(jnp.concatenate(features), -8, 8)))
        state = gru_step(memory.state, self.from_input(encoded), self.from_state(memory.state))

        gains = self.gains(state).reshape(_CARRIED, _CLUES + 1)
        amends = gains @ jnp.append(clues, 0.2) * np.repeat(np.array([0.1, 0.02, 0.1], "f4"), 3)
        shift, turn, push = (heading.to_world(Triple.of(part)) for part in jnp.split(amends, 3))
        position, velocity = (position + shift).capped(20.0), (velocity + push).capped(20.0)
        attitude = attitude.turned(attitude.to_body(turn))
        return Memory(state, position.array, attitude.array, velocity.array, imu, jnp.array(True))

    def log_density(self, memory: Memory, state: Drone) -> Float[Array, ""]:
        log_weights, means, spreads = self._mixture(memory)
        at = _to_chart(state, self._centre(memory))
        return logsumexp(log_weights + norm.logpdf(at, means, spreads).sum(1))

    def sample(self, key: PRNGKeyArray, memory: Memory, count: int) -> Drone:
        component_key, normal_key = jax.random.split(key)
        log_weights, means, spreads = self._mixture(memory)
        chosen = jax.random.categorical(component_key, log_weights, shape=(-(-count // 2),))
        chosen = jnp.tile(chosen, 2)[:count]
        at = means[chosen] + spreads[chosen] * opposed_normals(normal_key, count, DIMS)
        return jax.vmap(_from_chart, (0, None))(at, self._centre(memory))

    def mean(self, memory: Memory) -> Drone:
        log_weights, means, _ = self._mixture(memory)
        return _from_chart(jnp.exp(log_weights) @ means, self._centre(memory))

    @property
    def _obstacles(self) -> Obstacles:
        widths = zip(self.field, (2, 2, 3), strict=True)
        return Obstacles(*(jnp.array(rows).reshape(-1, width) for rows, width in widths))

    def _centre(self, memory: Memory) -> Drone:
        return by_field(offset_of(speeds=self.hover_speed))._replace(
            position=memory.position,
            attitude=memory.attitude,
            velocity=memory.velocity,
            rates=memory.imu[3:],
        )

    def _mixture(self, memory: Memory) -> tuple[Array, Array, Array]:
        """Log-weights, means and standard deviations, in the chart's coordinates."""
        attitude = Attitude.of(memory.attitude)
        felt = attitude.to_world(Triple(memory.imu[0], memory.imu[1], 0.0)).array
        inputs = jnp.concatenate([memory.state, jnp.clip(felt, -8, 8), 0.4 * memory.velocity])
        outputs = self.head(jax.nn.silu(self.hidden(inputs))).reshape(COMPONENTS, -1)
        means, log_spreads = jnp.split(outputs[:, 1:], 2, axis=1)
        spreads = _scales() * jnp.exp(4 * jnp.tanh(log_spreads / 4))
        return log_softmax(outputs[:, 0]), 2 * _scales() * means, spreads


def _heading(attitude: Attitude) -> Attitude:
    """The level attitude that faces the same way."""
    scale = jax.lax.rsqrt(attitude.scalar**2 + attitude.vector.z**2 + 1e-6)
    return Attitude(attitude.scalar * scale, Triple(0.0, 0.0, attitude.vector.z * scale))


def _reckon(memory: Memory, imu: Array, step: Array) -> tuple[Triple, Attitude, Triple]:
    """Dead reckoning by the trapezium rule."""
    before, velocity = Attitude.of(memory.attitude), Triple.of(memory.velocity)
    attitude = before.turned(Triple.of(memory.imu[3:] + imu[3:]) * (step / 2))
    force = before.to_world(Triple.of(memory.imu[:3])) + attitude.to_world(Triple.of(imu[:3]))
    later = velocity + (force * 0.5 + WEIGHT) * step
    return Triple.of(memory.position) + (velocity + later) * (step / 2), attitude, later


def _compare(
    obstacles: Obstacles, position: Triple, attitude: Attitude, heading: Attitude, rays: Array
) -> tuple[Float[Array, "9"], Float[Array, "10"]]:
    """How the rays would pull the pose, in the heading's frame; and how much they have to say."""
    depths, height = rays[:-1], rays[-1]
    pose = jax.lax.stop_gradient((position.array, attitude.array))
    (expected, faces), (below, _) = (obstacles.seen_by(camera) for camera in cameras(*pose))
    expected, faces = jnp.minimum(expected.ravel(), REACH), jnp.maximum(faces.ravel(), 0)
    normals = jnp.moveaxis(obstacles.solids.axes, -1, 0).reshape(-1, 3)[faces]
    normal, ray = Triple.of(normals), attitude.to_world(_RAYS)

    # From each point that is seen to the face that it should lie on. Gradients reach the pose.
    on_face = jax.lax.stop_gradient(position + ray * expected)
    gaps = normal.dot(on_face - position - ray * depths)
    in_reach, misses = expected < REACH, (depths - expected) / (0.1 + 0.1 * expected)
    trust = in_reach / ((1 + misses**4 / 4) * (0.3 + 0.3 * expected) ** 2)
    normal = heading.to_body(normal)
    lever = heading.to_body(ray * expected).cross(normal) * 0.5
    slopes = jnp.stack([*normal, *lever])
    weights = (slopes**2 * trust).sum(1)
    pulls = (slopes * trust * gaps).sum(1) / (weights + 4)

    # A ray that misses an edge that it should have hit, or the other way about, says which way
    # the edge is out.
    image = expected.reshape(PIXELS, PIXELS)
    surprise = jnp.tanh(misses**3 / 20).reshape(PIXELS, PIXELS)
    edges = [jnp.sum(jnp.tanh(slope) * surprise) / 40 for slope in jnp.gradient(image)]  # type: ignore[union-attr]

    floor = jax.lax.stop_gradient(position.z - attitude.up.z * jnp.minimum(below[0, 0], CEILING))
    rise = floor + attitude.up.z * height - position.z
    rise *= (below[0, 0] < REACH) / (1 + (rise / 0.35) ** 4)
    shear = (slopes[0] * slopes[1] * trust).sum() / (weights[0] + weights[1] + 4)
    counts = stacked(shear, in_reach.mean(), (surprise**2).mean() * 4, below[0, 0] < REACH)
    return jnp.append(pulls, stacked(*edges, rise)), jnp.append(jnp.log1p(weights) / 3, counts)


def _to_chart(state: Drone, centre: Drone) -> Float[Array, " dims"]:
    """Coordinates that readings pin down one by one, with the same volume as offsets.

    The whole wind stands in for the leading gusts, and each rotor's pull for its health.
    """
    at = by_field(offset_between(state, centre))
    return _flat(
        at._replace(
            gusts=at.gusts.at[:3].set(state.wind / _LEADS), log_health=at.log_health - at.log_mass
        )
    )


def _from_chart(coordinates: Float[Array, " dims"], centre: Drone) -> Drone:
    at = by_field(coordinates)
    rest = at._replace(gusts=at.gusts.at[:3].set(0.0), log_health=at.log_health + at.log_mass)
    state = moved(centre, _flat(rest))
    return state._replace(gusts=at.gusts.at[:3].add(-state.wind / _LEADS))


def _flat(fields: Any) -> Float[Array, " dims"]:
    return jnp.concatenate(list(fields))
