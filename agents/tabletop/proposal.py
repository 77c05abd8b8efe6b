"""Where to try the mug: on rings of points that are its size, and wherever it could be hidden."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import log_softmax, logsumexp, softmax
from jax.scipy.signal import fftconvolve
from jaxtyping import Array, Float, PRNGKeyArray

from ...world_models import Evidence
from ...world_models.inference import History, Proposal
from ...world_models.planar.geometry import Pose, wrap_angle
from ...world_models.tabletop.model import REACH, TabletopModel, camera_at, has_company
from ...world_models.tabletop.survey import BANDS, CELLS, CENTRES, PITCH, Survey, cell_of
from ...world_models.trees import select, take

_TRIED_RINGS, _KEPT_RINGS, _YAWS = 40, 8, 32
_RING_SHARE = 0.5
_FIRST_SPREAD, _LEAST_SPREAD, _POINT_SPREAD = 0.012, 0.0006, 0.005
"""Metres: of a ring's centre before it is fitted and at best, and of a point about the ring."""
_OFFSETS = PITCH * np.hypot(*np.mgrid[-7:8, -7:8]).astype(np.float32)
_IS_ON_TABLE = np.hypot(CENTRES[:, None], CENTRES) < REACH + PITCH


def _log_ratios(model: TabletopModel, poses: Pose, views: History) -> Float[Array, " poses"]:
    return views.total(partial(model.log_ratios, poses), poses.x.shape)


def _summed(layer: Float[Array, "cells cells"], kernel: np.ndarray) -> Float[Array, "cells cells"]:
    return fftconvolve(layer, jnp.asarray(kernel, layer.dtype), "same")


def _against(survey: Survey) -> Float[Array, "cells cells"]:
    """About how many readings there are that a mug at each cell would have stopped or outgrown."""
    through = _summed(jnp.minimum(survey.clear.sum(-1), 2), _OFFSETS < 0.028)
    return through + _summed(survey.points[..., -1], _OFFSETS < 0.062)


def likeliest_rings(survey: Survey) -> Float[Array, "rings 2"]:
    on_ring = np.abs(_OFFSETS - 0.038) < 0.011
    scores = _summed(survey.points[..., :-1].sum(-1), 1.8 * on_ring - 0.8 * (_OFFSETS < 0.068))
    # Of the places where nothing speaks against a mug, those with no point at all are no rings.
    scores -= _against(survey) + 20 * (_summed(survey.points.sum(-1), on_ring) < 0.5)
    is_peak = scores == jax.lax.reduce_window(scores, -jnp.inf, jax.lax.max, (3, 3), (1, 1), "same")
    cells = jax.lax.top_k(jnp.where(is_peak & _IS_ON_TABLE, scores, -1e9).ravel(), _TRIED_RINGS)[1]
    return jnp.asarray(CENTRES)[jnp.stack(jnp.divmod(cells, CELLS), 1)]


def _fitted(
    model: TabletopModel, centres: Float[Array, "rings 2"], views: History
) -> tuple[Array, Array]:
    """Gauss-Newton steps of circles onto the points, and each centre's spreads."""

    def step(centres: Array, width: Array) -> tuple[Array, Array]:
        def moments(view: Evidence) -> Float[Array, "rings 2 3"]:
            camera = camera_at(view.given)
            x, y, z = (part.ravel() for part in camera.points_at(view.reading))
            is_wall = has_company(view.reading).ravel() & (z > BANDS[0]) & (z < BANDS[-1])
            dx, dy = x - centres[:, :1], y - centres[:, 1:]
            is_inside = dx * camera.axes[2, 0] + dy * camera.axes[2, 1] > 0
            reach = jnp.hypot(dx, dy) + 1e-6
            misses = reach - jnp.where(is_inside, model.target.hollow, model.target.radius)
            terms = jnp.stack([dx / reach, dy / reach, misses], 1)
            weights = is_wall * jnp.exp(-0.5 * (misses / width) ** 2) / _POINT_SPREAD**2
            return jnp.einsum("rip,rjp->rij", terms[:, :2] * weights[:, None], terms)

        sums = views.total(moments, (len(centres), 2, 3))
        (a, b), (_, d) = jnp.moveaxis(sums[..., :2] + np.eye(2) / _FIRST_SPREAD**2, 0, -1)
        covariances = jnp.moveaxis(jnp.array([[d, -b], [-b, a]]) / (a * d - b * b), -1, 0)
        return centres + (covariances * sums[:, None, :, 2]).sum(-1), covariances

    centres, covariances = jax.lax.scan(step, centres, jnp.array([0.012, 0.008, 0.006, 0.005]))
    (a, b), (_, d) = jnp.moveaxis(covariances[-1] + np.eye(2) * _LEAST_SPREAD**2, 0, -1)
    return centres, jnp.stack([jnp.sqrt(a), b / a, jnp.sqrt(d - b * b / a)], 1)


class FromSurvey(Proposal):
    """Aims at the posterior given every view, and not at that of the evidence passed in."""

    views: History
    centres: Float[Array, "rings 2"]
    spreads: Float[Array, "rings 3"]
    """That of x, the slope of y on x, and the spread of y about that."""
    ring_chances: Float[Array, "rings yaws"]
    hiding_chances: Float[Array, "cells cells"]

    @classmethod
    def of(
        cls, model: TabletopModel, views: History, survey: Survey, guesses: Float[Array, "rings 2"]
    ) -> "FromSurvey":
        rings = _fitted(model, guesses.astype(float), views)
        # Rings are judged by the body alone, and leniently: a centre that is a millimetre out
        # already costs several pixels.
        body = model.target._replace(radius=model.target.radius - 0.001, bars=np.zeros((3, 5)))  # type: ignore[operator]
        lenient = model.replace(target=body, stray_share=0.8)
        fits = _log_ratios(lenient, Pose(*rings[0].T, jnp.zeros(len(guesses))), views)  # type: ignore[call-arg]
        centres, spreads = take(rings, jax.lax.top_k(fits, _KEPT_RINGS)[1])
        yaws = jnp.tile(2 * math.pi * (np.arange(_YAWS) + 0.5) / _YAWS - math.pi, _KEPT_RINGS)
        x, y = jnp.repeat(centres, _YAWS, 0).T
        fits = _log_ratios(model, Pose(x, y, yaws), views).reshape(-1, _YAWS) / 8
        of_rings = 0.6 * softmax(logsumexp(fits, 1)) + 0.4 / len(centres)
        crowding = _summed(survey.points.sum(-1), _OFFSETS < 0.066)
        hiding = softmax(jnp.where(_IS_ON_TABLE, -0.5 * (_against(survey) + crowding), -1e9), None)
        hiding = 0.95 * hiding + 0.05 * _IS_ON_TABLE / _IS_ON_TABLE.sum()
        return cls(views, centres, spreads, of_rings[:, None] * jnp.exp(log_softmax(fits)), hiding)

    def draw(
        self, model: TabletopModel, key: PRNGKeyArray, parents: None, evidence: Evidence, count: int
    ) -> Pose:
        ring_key, cell_key, normal_key, uniform_key = jax.random.split(key, 4)
        luck, across, along, turn = jax.random.uniform(uniform_key, (4, count))

        def pick(key: PRNGKeyArray, chances: Array) -> tuple[Array, Array]:
            picked = jax.random.choice(key, chances.size, (count,), p=chances.ravel())
            return jnp.divmod(picked, chances.shape[1])

        ring, yaw = pick(ring_key, self.ring_chances)
        (x, y), (x_spread, slope, y_spread) = self.centres[ring].T, self.spreads[ring].T
        dx, dy = jax.random.normal(normal_key, (2, count)) * jnp.stack([x_spread, y_spread])
        on_ring = Pose(x + dx, y + slope * dx + dy, 2 * math.pi * (yaw + turn) / _YAWS - math.pi)
        column, row = pick(cell_key, self.hiding_chances)
        x, y = (PITCH * (at - CELLS / 2) for at in (column + across, row + along))
        return select(luck < _RING_SHARE, on_ring, Pose(x, y, math.pi * (2 * turn - 1)))

    def log_densities(
        self, model: TabletopModel, states: Pose, parents: None, evidence: Evidence
    ) -> Float[Array, " states"]:
        x_spread, slope, y_spread = self.spreads.T[..., None]
        dx, dy = states.x - self.centres[:, :1], states.y - self.centres[:, 1:]
        near = jnp.exp(-0.5 * ((dx / x_spread) ** 2 + ((dy - slope * dx) / y_spread) ** 2))
        yaw = ((states.theta / (2 * math.pi) + 0.5) * _YAWS).astype(int).clip(0, _YAWS - 1)
        on_ring = _YAWS * (near / (2 * math.pi * x_spread * y_spread) * self.ring_chances[:, yaw])
        hidden = self.hiding_chances[cell_of(states.x), cell_of(states.y)] / PITCH**2
        mixed = _RING_SHARE * on_ring.sum(0) + (1 - _RING_SHARE) * hidden
        return jnp.log(mixed / (2 * math.pi) + 1e-12)

    def log_ratios(
        self, model: TabletopModel, states: Pose, parents: None, evidence: Evidence
    ) -> Float[Array, " states"]:
        log_joint = model.prior_log_density(states, None) + _log_ratios(model, states, self.views)
        return log_joint - self.log_densities(model, states, None, evidence)

    def perturb(
        self,
        model: TabletopModel,
        key: PRNGKeyArray,
        states: Pose,
        parents: None,
        evidence: Evidence,
    ) -> Pose:
        scale_key, step_key = jax.random.split(key)
        places, turns = jax.random.uniform(scale_key, (2, len(states.x))) ** 2
        dx, dy, turn = jax.random.normal(step_key, (3, len(states.x)))
        reach = 0.0002 * 50**places
        turned = wrap_angle(states.theta + 0.015 * 50**turns * turn)
        return Pose(states.x + reach * dx, states.y + reach * dy, turned)
