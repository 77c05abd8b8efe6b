"""The posterior over each flight's wind, with the vehicle's drag unknown.

In the rotors' plane an accelerometer feels only drag and its own bias:

    force = -drag * (velocity - wind), in the body's frame, + bias + noise

as in the drone world. A real vehicle's drag also varies with its airspeed, its climb and its
direction, each by an unknown amount. The wind is a mean for each flight, which grows as a power of
the height, plus gusts with an exponential correlation. The bias has a part that the flights share
and a part for each.

Given the vehicle's traits, and linearised about a guess at the mean winds, all of that is Gaussian
and is integrated out exactly, in time that is linear in the logs' length. The traits are set to
their most probable values, but the drag is integrated over, so that doubt about it widens the wind.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy.integrate import cumulative_trapezoid
from scipy.linalg import cho_solve_banded, cholesky_banded, solve_banded
from scipy.optimize import minimize

from ....world_models.blocks.boxes import GRAVITY
from .flights import Log

SHARED_BIAS_SPREAD = 0.3
"""In m/s², which is what a tilt of two degrees gives."""
_LOWEST = 3.0
"""The metres above the ground that a flight's lowest point is taken to be."""
_DRAWS = 100


class Traits(NamedTuple):
    drag: float
    """1/s, in level flight at an airspeed of 5 m/s and the flights' usual mass."""
    wind: float
    """The standard deviation of the flights' mean winds each way, in m/s."""
    gust: float
    """m/s, in a calm."""
    gust_time: float
    noise: float
    """Of a second's mean force, in m/s²."""
    bias: float
    """Of a flight's own part, in m/s²."""
    windy_gust: float
    """What gusts gain for each m/s of mean wind."""
    shear: float
    """The factor on the mean wind for e times the height."""
    by_mass: float
    """This and the rest are factors on the drag: for e times the mass,"""
    by_airspeed: float
    """for e times the airspeed,"""
    by_climb: float
    """for each m/s of climb,"""
    sideways: float
    """and for going sideways rather than forwards."""


_USUAL = np.log(Traits(0.3, 4.0, 0.5, 10.0, 0.05, 0.05, 0.15, 1.15, 0.5, 1.0, 1.0, 1.0))
_DOUBT = np.array(Traits(0.8, 0.4, 0.8, 1.0, 1.0, 1.0, 0.7, 0.15, 0.2, 0.2, 0.05, 0.1))
"""The median of each trait, and the standard deviation of its log."""
_TRADE = np.array([{"drag": 1, "gust": -1}.get(name, 0) for name in Traits._fields])
_SLOW = 2.0
"""Under about this airspeed, in m/s, drag is linear."""


class Seconds(NamedTuple):
    """Means over each second in the air, for all flights in turn."""

    flight: Int[np.ndarray, " seconds"]
    time: Float[np.ndarray, " seconds"]
    force: Float[np.ndarray, "seconds 2"]
    velocity: Float[np.ndarray, "seconds 2"]
    """In the body's frame."""
    to_body: Float[np.ndarray, "seconds 2 2"]
    spin: Float[np.ndarray, " seconds"]
    """The rotors' speed over a hover's."""
    climb: Float[np.ndarray, " seconds"]
    height: Float[np.ndarray, " seconds"]
    mass: Float[np.ndarray, " seconds"]
    """Over the usual mass."""


class Winds(NamedTuple):
    """Means and standard deviations, east and north, in m/s."""

    flights: Float[np.ndarray, "flights 4"]
    """Of each flight's mean wind over the heights that it flew, or the prior if it never did."""
    over_time: pd.DataFrame
    traits: Traits
    drag_range: tuple[float, float]
    """90% of the posterior."""


def infer_winds(logs: Sequence[Log]) -> Winds:
    columns = ["east", "north", "sd_east", "sd_north"]
    flights = np.tile([0.0, 0.0, *[np.exp(_USUAL[1])] * 2], (len(logs), 1))
    seconds = _by_second(logs)
    if not len(seconds.time):
        nothing = pd.DataFrame(columns=["flight", "time", *columns])
        low, high = np.exp(_USUAL[0] + np.array([-1.645, 1.645]) * _DOUBT[0])
        return Winds(flights, nothing, Traits(*np.exp(_USUAL)), (low, high))

    def posterior(log_traits: np.ndarray, stronger: float = 1.0) -> _Linear:
        return _Linear(seconds, Traits(*np.exp(log_traits)), stronger * guess)

    def log_posterior(log_traits: np.ndarray, stronger: float = 1.0) -> float:
        prior = -0.5 * np.sum(((log_traits - _USUAL) / _DOUBT) ** 2)
        return prior + posterior(log_traits, stronger).log_evidence

    rng, flown = np.random.default_rng(0), np.unique(seconds.flight)
    bounds = np.column_stack([_USUAL - 4 * _DOUBT, _USUAL + 4 * _DOUBT])
    best, guess, scale = _USUAL, np.zeros((len(flown), 2)), _DOUBT / len(seconds.time) ** 0.25
    for _ in range(3):
        guess = posterior(best).draw(rng, pairs=1)[0].mean(-1)
        found = minimize(
            lambda at: -log_posterior(at * scale),
            best / scale,
            bounds=bounds / scale[:, None],
            options={"eps": 1e-5, "ftol": 1e-6},
        )
        best = found.x * scale

    def with_drag(log_drag: float) -> tuple[np.ndarray, float]:
        """The force of wind and gusts is what the data pin down, so it is kept as it is."""
        return best + (log_drag - best[0]) * _TRADE, np.exp(best[0] - log_drag)

    log_drags = _quantiles(lambda log_drag: log_posterior(*with_drag(log_drag)), *bounds[0])
    sums, squares = np.zeros(()), np.zeros(())
    for log_drag in log_drags:
        drawn = np.vstack(posterior(*with_drag(log_drag)).draw(rng, pairs=4))
        sums, squares = sums + drawn.mean(-1), squares + (drawn**2).mean(-1)
    means = sums / _DRAWS
    moments = np.hstack([means, np.sqrt(np.maximum(squares / _DRAWS - means**2, 0))])
    flights[flown] = moments[: len(flown)]
    over_time = pd.DataFrame(moments[len(flown) :], columns=columns)
    over_time = pd.DataFrame({"flight": seconds.flight, "time": seconds.time}).join(over_time)
    low, high = np.exp(np.percentile(log_drags, [5, 95]))
    traits = Traits(*np.exp(with_drag(np.median(log_drags))[0]))
    return Winds(flights, over_time, traits, (low, high))


def _quantiles(
    log_density: Callable[[float], float], low: float, high: float, zooms: int = 2
) -> Float[np.ndarray, " draws"]:
    """Evenly spaced ones, from a grid that closes in on where the probability is."""
    grid = np.linspace(low, high, 41)
    log_weights = np.array([log_density(at) for at in grid])
    weights = np.exp(log_weights - log_weights.max())
    if zooms:
        first, last = np.flatnonzero(weights > 1e-5)[[0, -1]]
        ends = grid[[max(first - 1, 0), min(last + 1, len(grid) - 1)]].tolist()
        return _quantiles(log_density, ends[0], ends[1], zooms - 1)
    shares = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.interp((np.arange(_DRAWS) + 0.5) / _DRAWS, shares, grid)


def _by_second(logs: Sequence[Log]) -> Seconds:
    parts = []
    for flight, log in enumerate(logs):
        to_body = log.attitude.inv().as_matrix()[:, :2]
        columns = [
            np.full(len(log.time), flight),
            log.time,
            np.ones(len(log.time)) if log.mass is None else log.mass,
            log.velocity[:, 2],
            cumulative_trapezoid(log.velocity[:, 2], log.time, initial=0),
            log.force,
            np.einsum("rij,rj->ri", to_body, log.velocity),
            to_body[:, :, :2].reshape(-1, 4),
        ]
        _, means = log.by_second(np.column_stack(columns), log.is_airborne())
        means[:, 4] += _LOWEST - means[:, 4].min(initial=np.inf)
        parts.append(means)
    means = np.concatenate(parts)
    singles, force, velocity, to_body = np.hsplit(means, [5, 8, 10])
    flight, time, mass, climb, height = singles.T
    return Seconds(
        np.round(flight).astype(int),
        time,
        force[:, :2],
        velocity,
        to_body.reshape(-1, 2, 2),
        np.sqrt(np.clip(force[:, 2] / GRAVITY, 0.1, None)),
        climb,
        height,
        mass / (np.median(mass) if len(mass) else 1.0),
    )


def _drag_about(
    seconds: Seconds, traits: Traits, guess: Float[np.ndarray, "seconds 2"]
) -> tuple[Float[np.ndarray, "seconds 2"], Float[np.ndarray, "seconds 2 2"]]:
    """The drag in no wind, and its slope in the wind, as linearised about a guess."""
    airspeed = seconds.velocity - np.matvec(seconds.to_body, guess)
    squared = np.sum(airspeed**2, axis=1) + _SLOW**2
    power = np.log(traits.by_airspeed)
    rate = traits.drag * seconds.spin * seconds.mass ** np.log(traits.by_mass)
    rate *= (squared / (5.0**2 + _SLOW**2)) ** (power / 2) * traits.by_climb ** seconds.climb.clip(
        -5, 5
    )
    rates = rate[:, None] * [1, traits.sideways]
    steeper = np.eye(2) + power * airspeed[:, :, None] * airspeed[:, None] / squared[:, None, None]
    slope = rates[:, :, None] * steeper @ seconds.to_body
    return -rates * airspeed - np.matvec(slope, guess), slope


class _Linear:
    """The posterior for given traits. Gusts are eliminated first, then each flight's constants."""

    def __init__(
        self, seconds: Seconds, traits: Traits, guess: Float[np.ndarray, "flights 2"]
    ) -> None:
        count = len(seconds.time)
        _, starts, self._owner = np.unique(seconds.flight, return_index=True, return_inverse=True)
        profile = seconds.height ** np.log(traits.shear)
        profile /= (np.bincount(self._owner, profile) / np.bincount(self._owner))[self._owner]
        self._profile = profile[:, None, None]
        in_no_wind, slope = _drag_about(seconds, traits, self._profile[:, 0] * guess[self._owner])
        gust = traits.gust + traits.windy_gust * np.linalg.norm(guess, axis=1)[self._owner]
        # In units of the noise: the effects of mean wind, own bias and shared bias; and the data.
        pull = slope / traits.noise
        bias = np.broadcast_to(np.eye(2) / traits.noise, pull.shape)
        data = (seconds.force - in_no_wind)[..., None] / traits.noise
        design = np.concatenate([pull * self._profile, bias, bias, data], axis=2)

        gaps = np.where(np.diff(seconds.flight), np.inf, np.diff(seconds.time))
        kept = np.exp(-np.append(np.inf, np.maximum(gaps, 0.1)) / traits.gust_time)
        fresh = 1 / (gust**2 * (1 - kept**2))
        projected, felt = pull.mT @ design, pull.mT @ pull
        bands = np.zeros((3, count, 2))
        bands[0] = (-kept * fresh)[:, None]
        bands[1, :, 1] = felt[:, 0, 1]
        bands[2] = felt[:, [0, 1], [0, 1]]
        bands[2] += (fresh + np.append((kept**2 * fresh)[1:], 0))[:, None]
        self._root = cholesky_banded(bands.reshape(3, -1))
        self._gusts = cho_solve_banded((self._root, False), projected.reshape(2 * count, -1))
        self._gusts = self._gusts.reshape(projected.shape)

        grams = np.add.reduceat(design.mT @ design - projected.mT @ self._gusts, starts)
        spreads = np.repeat([traits.wind, traits.bias], 2)
        self._own_precision = grams[:, :4, :4] + np.diag(spreads**-2)
        self._own = np.linalg.solve(self._own_precision, grams[:, :4, 4:])
        gram = (grams[:, 4:, 4:] - grams[:, 4:, :4] @ self._own).sum(0)
        self._shared_precision = gram[:2, :2] + np.eye(2) / SHARED_BIAS_SPREAD**2
        self._shared = np.linalg.solve(self._shared_precision, gram[:2, 2])

        log_volume = (
            2 * count * np.log(traits.noise)
            + np.log(self._root[2]).sum()
            - np.log(fresh).sum()
            + np.linalg.slogdet(self._own_precision * np.outer(spreads, spreads))[1].sum() / 2
            + np.linalg.slogdet(self._shared_precision * SHARED_BIAS_SPREAD**2)[1] / 2
        )
        misfit = gram[2, 2] - gram[2, :2] @ self._shared
        self.log_evidence = -misfit / 2 - log_volume - count * np.log(2 * np.pi)

    def draw(
        self, rng: np.random.Generator, pairs: int
    ) -> tuple[Float[np.ndarray, "flights 2 draws"], Float[np.ndarray, "seconds 2 draws"]]:
        """Mean winds and whole winds, in pairs that lie opposite each other."""

        def normals(*shape: int) -> np.ndarray:
            half = rng.normal(size=(*shape, pairs))
            return np.concatenate([half, -half], axis=-1)

        def noise(precision: np.ndarray) -> np.ndarray:
            root = np.linalg.cholesky(precision).mT
            return np.linalg.solve(root, normals(*precision.shape[:-1]))

        shared = self._shared[:, None] + noise(self._shared_precision)
        own = self._own[..., 2:] - self._own[..., :2] @ shared + noise(self._own_precision)
        steady, own, gusts = own[:, :2], own[self._owner], self._gusts
        mean = gusts[..., 6:] - gusts[..., :4] @ own - gusts[..., 4:6] @ shared
        stirred = solve_banded((0, 2), self._root, normals(self._root.shape[1]))
        return steady, self._profile * own[:, :2] + mean + stirred.reshape(mean.shape)
