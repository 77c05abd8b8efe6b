"""A Gaussian filter for a `SmoothModel`, which thinks about sudden changes only when surprised.

The model is linearised by regression on sigma points (Lefebvre, Bruyninckx and De Schutter 2002),
and what the regression leaves unexplained counts as noise. So a depth pixel that might fall on
either side of an edge is given no more trust than it deserves.

At an alarm the step is done again for each kind of change, and the results are weighed by their
evidence and merged into the Gaussian with the same mean and covariance.
"""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..model import Evidence, State
from ..noise import opposed_normals
from ..queries import Query
from ..smooth import Changes, Sensor, SmoothModel
from ..trees import concatenate, repeat, select, static, take
from ..xla import unbatched
from .controller import Controller, Watch
from .particles import floor_impossible, normalise
from .updater import Report, Updater, make_report

_ROUNDING = 2e-6
"""The share added to each variance, which keeps a covariance positive in single precision."""
_WIDENING, _LOG_ODDS_OF_TAIL = 3.0, -5.0
"""A belief's tails are taken to be a Gaussian this many times as wide, with these log-odds."""
_WILDEST = 300.0
"""In standard deviations. A reading further out than this from every hypothesis is ignored."""


class Gaussian(NamedTuple):
    centre: State
    root: Float[Array, "dims dims"]
    """The lower Cholesky factor of the covariance of offsets from the centre."""


class GaussianBelief(NamedTuple):
    gaussian: Gaussian
    watch: Watch
    change_chances: Float[Array, " kinds"]
    """That each kind of change came in the last step. Zero if there was no alarm."""


class _Fit(NamedTuple):
    log_evidence: Float[Array, ""]
    shortfall: Float[Array, ""]
    """How far the log-evidence fell below what was to be expected, strays aside."""
    has_many_strays: Bool[Array, ""]

    @property
    def is_sound(self) -> Bool[Array, ""]:
        return self.shortfall < _WILDEST**2 / 2


@cache
def sigma_points(dims: int, count: int) -> Float[np.ndarray, "points dims"]:
    """At least `count` points in opposite pairs, whose covariance is exactly the identity."""
    pairs = max(dims, -(-count // 2))
    half = np.linalg.qr(np.random.default_rng(0).normal(size=(pairs, dims)))[0] * math.sqrt(pairs)
    return np.concatenate([half, -half]).astype(np.float32)


class GaussianFilter(Updater):
    model: SmoothModel
    controller: Controller
    points: int = static()
    """Sigma points for each regression, unless it needs more: two for each coordinate."""

    def start(self, key: PRNGKeyArray, evidence: Evidence) -> tuple[GaussianBelief, Report]:
        return _start(self, evidence)

    def update(
        self, key: PRNGKeyArray, belief: GaussianBelief, evidence: Evidence
    ) -> tuple[GaussianBelief, Report]:
        return self.update_suspecting(jnp.arange(len(belief.change_chances)), belief, evidence)

    def update_suspecting(
        self, kinds: Int[Array, " suspects"], belief: GaussianBelief, evidence: Evidence
    ) -> tuple[GaussianBelief, Report]:
        """An update that considers only these kinds of change."""
        return _update(self, kinds, belief, evidence)

    def sample(self, key: PRNGKeyArray, belief: GaussianBelief, count: int) -> State:
        centre, root = belief.gaussian
        offsets = opposed_normals(key, count, len(root)) @ root.T
        return jax.vmap(self.model.moved, (None, 0))(centre, offsets)

    def best_guess(
        self, key: PRNGKeyArray, belief: GaussianBelief, queries: Iterable[Query]
    ) -> State:
        return belief.gaussian.centre

    def _predict(self, centre: State, covariance_root: Array, given: Any) -> Gaussian:
        model, dims = self.model, len(covariance_root)
        offsets = sigma_points(dims, self.points) @ covariance_root.T
        later = jax.vmap(lambda by: model.mean_transition(model.moved(centre, by), given))(offsets)
        jitter = jax.vmap(model.jitter)(jnp.eye(dims))
        return self._matching(later, jnp.full(len(offsets), 1 / len(offsets)), jitter.T @ jitter)

    def _matching(self, states: State, weights: Array, covariance: Array) -> Gaussian:
        """With the weighted states' mean, and their covariance added to the given one."""
        anchor = take(states, jnp.argmax(weights))
        offsets = jax.vmap(self.model.offset, (0, None))(states, anchor)
        mean = weights @ offsets
        covariance += (weights * (offsets - mean).T) @ (offsets - mean)
        return Gaussian(self.model.moved(anchor, mean), _root_of(covariance))

    def _condition(
        self, gaussian: Gaussian, index: int, evidence: Evidence
    ) -> tuple[Gaussian, _Fit]:
        """On the `index`th sensor. A reading that is past all reason changes nothing."""
        model, (centre, root) = self.model, gaussian
        sensor = model.sensors[index]
        # The root is triangular, so only its first columns move the leading coordinates.
        dims = sensor.leading or len(root)
        points, columns = sigma_points(dims, self.points), root[:, :dims]
        seen = jax.vmap(lambda by: sensor.expected(model, model.moved(centre, by)))(
            points @ columns.T
        )
        step, narrowing, fit = _regress(
            sensor, points, seen, evidence.reading[index], evidence.given
        )
        after = Gaussian(
            model.moved(centre, columns @ step), root.at[:, :dims].set(columns @ narrowing)
        )
        return select(fit.is_sound, after, gaussian), fit

    def _condition_warily(
        self, gaussian: Gaussian, index: int, evidence: Evidence
    ) -> tuple[Gaussian, _Fit]:
        """Too many strays suggest that the truth lies beyond the sigma points. Look there too."""
        is_moved = np.arange(len(gaussian.root)) < (self.model.sensors[index].leading or np.inf)

        def attempt(carry: tuple[Array, tuple[Gaussian, _Fit]]) -> tuple[Array, Any]:
            turn, best = carry
            root = gaussian.root * jnp.where(is_moved, _WIDENING**turn, 1.0)
            after, fit = self._condition(gaussian._replace(root=root), index, evidence)
            fit = fit._replace(log_evidence=fit.log_evidence + turn * _LOG_ODDS_OF_TAIL)
            is_better = (turn == 0) | (fit.log_evidence > best[1].log_evidence)
            return turn + 1, select(is_better, (after, fit), best)

        untried = gaussian, _Fit(jnp.zeros(()), jnp.zeros(()), jnp.array(True))
        return jax.lax.while_loop(
            lambda carry: (carry[0] < 3) & carry[1][1].has_many_strays,
            attempt,
            (jnp.array(0), untried),
        )[1]

    def _try_changes(
        self,
        changes: Changes,
        before: Gaussian,
        unchanged: tuple[Gaussian, _Fit],
        evidence: Evidence,
    ) -> tuple[Gaussian, _Fit, Float[Array, " suspects"]]:
        def attempt(change: Changes) -> tuple[Gaussian, _Fit]:
            root = _root_of(before.root @ before.root.T + change.roots @ change.roots.T)
            centre = self.model.moved(before.centre, change.means)
            return self._condition(self._predict(centre, root, evidence.given), 0, evidence)

        gaussians, fits = concatenate(repeat(unchanged, 1), jax.lax.map(attempt, changes))
        chances = jnp.append(1 - changes.chances.sum(), changes.chances)
        log_weights, log_evidence = normalise(
            floor_impossible(jnp.log(chances) + fits.log_evidence)
        )
        weights = jnp.exp(log_weights)
        within = jnp.einsum("h,hij,hkj->ik", weights, gaussians.root, gaussians.root)
        fit = _Fit(log_evidence, fits.shortfall.min(), fits.has_many_strays.all())
        merged = self._matching(gaussians.centre, weights, within)
        return select(fit.is_sound, merged, unchanged[0]), fit, fit.is_sound * weights[1:]

    def _finish(
        self, gaussian: Gaussian, fit: _Fit, evidence: Evidence, attempts: Array | int
    ) -> tuple[Gaussian, Report]:
        """Take in the sensors after the first."""
        log_evidence, is_sound = fit.log_evidence, fit.is_sound
        for index in range(1, len(self.model.sensors)):
            gaussian, fit = self._condition_warily(gaussian, index, evidence)
            log_evidence, is_sound = log_evidence + fit.log_evidence, is_sound & fit.is_sound
        points = len(sigma_points(len(gaussian.root), self.points))
        return gaussian, make_report(log_evidence, ~is_sound, attempts * points)


@unbatched
def _start(self: GaussianFilter, evidence: Evidence) -> tuple[GaussianBelief, Report]:
    centre, spreads = self.model.prior()
    gaussian, fit = self._condition(Gaussian(centre, jnp.diag(spreads)), 0, evidence)
    gaussian, report = self._finish(gaussian, fit, evidence, 1)
    no_changes = jnp.zeros_like(self.model.changes().chances)
    return GaussianBelief(gaussian, self.controller.start(), no_changes), report


@unbatched
def _update(
    self: GaussianFilter, kinds: Int[Array, " suspects"], belief: GaussianBelief, evidence: Evidence
) -> tuple[GaussianBelief, Report]:
    before = belief.gaussian
    gaussian, fit = self._condition(self._predict(*before, evidence.given), 0, evidence)
    watch, is_alarm = self.controller.watch(belief.watch, jnp.nan_to_num(fit.shortfall))
    gaussian, fit, chances = jax.lax.cond(
        is_alarm,
        lambda: self._try_changes(
            take(self.model.changes(), kinds), before, (gaussian, fit), evidence
        ),
        lambda: (gaussian, fit, jnp.zeros(len(kinds))),
    )
    gaussian, report = self._finish(gaussian, fit, evidence, 1 + is_alarm * len(kinds))
    # A belief that is tumbling too wildly to be followed waits where it last made sense.
    is_finite = jnp.isfinite(
        gaussian.root.sum() + self.model.offset(gaussian.centre, before[0]).sum()
    )
    chances = jnp.zeros_like(belief.change_chances).at[kinds].set(jnp.nan_to_num(chances))
    report = make_report(report.log_evidence, report.unexplained | ~is_finite, report.evaluations)
    return GaussianBelief(select(is_finite, gaussian, before), watch, chances), report


def _root_of(covariance: Float[Array, "dims dims"]) -> Float[Array, "dims dims"]:
    return jnp.linalg.cholesky(covariance * (1 + _ROUNDING * np.eye(len(covariance), dtype="f4")))


def _regress(
    sensor: Sensor,
    points: Float[np.ndarray, "points dims"],
    seen: Float[Array, "points numbers"],
    reading: Float[Array, " numbers"],
    given: Any,
) -> tuple[Float[Array, " dims"], Float[Array, "dims dims"], _Fit]:
    """The posterior's mean and lower root, where the prior is the standard normal of `points`."""
    count, dims = points.shape
    mean = seen.mean(0)
    noise = jnp.broadcast_to(sensor.noise(mean), mean.shape)
    sound, stray = sensor.log_parts(reading, mean, jnp.sqrt(seen.var(0) + noise**2))
    is_on = jnp.broadcast_to(sensor.is_on(given), mean.shape)
    is_used = is_on & (sound >= stray)

    # In units of the noise, and with the numbers that are not used made to say nothing.
    scale = is_used / noise
    deviations, surprise = (seen - mean) * scale, (reading - mean) * scale
    slopes = points.T @ deviations / count
    leftovers = deviations - points @ slopes
    # Numbers that jump together at every point may yet part between the points, so what each has
    # left over is also counted, twice, as its own.
    unexplained = leftovers.T @ leftovers / count
    noise_root = jnp.linalg.cholesky(unexplained + jnp.diag(1 + 2 * jnp.diag(unexplained)))
    whitened = solve_triangular(noise_root, jnp.vstack([slopes, surprise]).T, lower=True)
    slopes, surprise = whitened[:, :-1], whitened[:, -1]

    # Factored in reverse order, the precision has an inverse root that is lower triangular.
    precision_root = jnp.linalg.cholesky(jnp.flip(jnp.eye(dims) + slopes.T @ slopes))
    narrowing = jnp.flip(solve_triangular(precision_root, jnp.eye(dims), lower=True)).T
    step = narrowing @ (narrowing.T @ (surprise @ slopes))

    misfit = (step @ step + jnp.sum((surprise - slopes @ step) ** 2)) / 2
    log_volume = jnp.log(jnp.diag(noise_root)).sum() + jnp.log(jnp.diag(precision_root)).sum()
    peaks = sensor.log_parts(mean, mean, noise)[0]
    log_evidence = jnp.where(is_used, peaks, stray).sum(where=is_on) - misfit - log_volume
    usual_strays = is_on.sum() * (sensor.strays or (0.0,))[0]
    has_many_strays = jnp.sum(is_on & ~is_used) > usual_strays + 2.5 * jnp.sqrt(usual_strays)
    return step, narrowing, _Fit(log_evidence, misfit - is_used.sum() / 2, has_many_strays)
