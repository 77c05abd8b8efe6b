"""Intuitive physics: answer a question by simulating scenes like the one that you believe in.

This is the model of Battaglia, Hamrick and Tenenbaum (2013). `imagine` gives a batch of outcomes,
and a question is any function of them, so nothing is trained and nothing more is compiled.
"""

from dataclasses import dataclass
from typing import Literal

import jax
import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from beliefgym.errors import require_choice, require_integer, require_number, require_seed

from ..trees import take
from .batches import as_batch, part, simulate, stand
from .bodies import NO_FORCES, Forces
from .boxes import GRAVITY, Boxes
from .outcomes import Outcome

Engine = Literal["auto", "dynamics"]
MAX_SAMPLES = 100_000


@dataclass(frozen=True)
class Doubt:
    """How far each imagined scene may depart from the one given."""

    position: float | None = None
    """The standard deviation of each block's x and y, in metres. By default a fifth of the
    narrowest block's width, which is what fitted people in the paper."""
    force: float = 0.02 * GRAVITY
    """That of a level push on all the blocks for the first 0.2 s, along x and along y, m/s²."""

    def __post_init__(self) -> None:
        require_number("The doubt in position", self.position or 0.0, 0.0, 100.0)
        require_number("The doubt in force", self.force, 0.0, 1000.0)


USUAL_DOUBT, NO_DOUBT = Doubt(), Doubt(0.0, 0.0)


def imagine(
    belief: Boxes,
    doubt: Doubt = USUAL_DOUBT,
    samples: int = 64,
    seed: int = 0,
    forces: Forces = NO_FORCES,
    duration: float = 2.0,
) -> Outcome:
    """What might become of one scene, or of a batch of samples of it, which are used in turn.

    The result's first axis runs over the `samples` imagined scenes.
    """
    require_integer("samples", samples, 1, MAX_SAMPLES)
    require_seed(seed)
    belief = as_batch(belief)
    scenes = take(belief, np.arange(samples) % len(belief.masses))
    return outcomes(scenes, doubt, np.random.default_rng(seed), forces, duration)


def outcomes(
    scenes: Boxes,
    doubt: Doubt,
    rng: np.random.Generator,
    forces: Forces = NO_FORCES,
    duration: float = 2.0,
    engine: Engine = "auto",
) -> Outcome:
    """One imagined outcome for each of a batch of scenes.

    With `auto`, a scene that nothing pushes is not simulated if it is proved to stand.
    """
    require_choice("engine", engine, ["auto", "dynamics"])
    require_number("duration", duration, 0.0, 1000.0)
    before = misjudged(scenes, doubt.position, rng)
    if doubt.force:
        pushes = rng.normal(0, doubt.force, (len(before.masses), 1, 3)) * [1, 1, 0]
        forces = forces.replace(pushes=pushes + np.asarray(forces.pushes))
    if engine == "dynamics" or forces is not NO_FORCES:
        return Outcome(before, simulate(before, duration, forces))

    after, moving = jax.tree.map(np.array, before), ~stand(before)
    if moving.any():
        moved = simulate(take(before, moving), duration)
        for whole, some in zip(*map(jax.tree.leaves, (after, moved)), strict=True):
            whole[moving] = some
    return Outcome(before, after)


def misjudged(scenes: Boxes, spread: float | np.ndarray | None, rng: np.random.Generator) -> Boxes:
    """A batch of scenes with each block shifted along x and y, and none left overlapping."""
    scenes = as_batch(scenes)
    if spread is None:
        narrowest = np.where(scenes.is_block, scenes.half_sizes.min(-1), np.inf).min(-1)
        spread = 0.4 * np.nan_to_num(narrowest, posinf=0.0)[:, None, None]
    if not np.any(spread):
        return scenes
    shifts = np.zeros_like(scenes.positions)
    shifts[..., :2] = (
        rng.normal(size=(*shifts.shape[:2], 2)) * np.asarray(spread) * scenes.is_block[..., None]
    )
    return part(scenes.replace(positions=scenes.positions + shifts))


def bump(strength: float, direction: float = 0.0) -> Forces:
    """A jolt of the table that throws the blocks at `strength` m/s, `direction` radians from x."""
    heading = np.array([np.cos(direction), np.sin(direction), 0.0])
    return Forces(pushes=strength / 0.2 * heading, duration=0.2)


def fall_direction(outcome: Outcome) -> float:
    """The mean direction of the collapses in a batch, in radians from x. NaN if there are none."""
    drifts = np.asarray(outcome.drift)[np.asarray(outcome.fell)]
    x, y = (drifts / np.linalg.norm(drifts, axis=1, keepdims=True).clip(1e-12)).sum(0)
    return float(np.arctan2(y, x)) if len(drifts) else np.nan


def chance_heavier(
    belief: Boxes,
    is_chosen: Bool[ArrayLike, " boxes"],
    fell: bool,
    ratio: float = 10.0,
    doubt: Doubt = USUAL_DOUBT,
    samples: int = 64,
    seed: int = 0,
) -> float:
    """The chance that the chosen blocks are `ratio` times as dense as given and not that many
    times less, now that the scene has been seen to fall or to stand. Both began as likely.

    As in Hamrick and others (2016), the share of blocks that fall in the mind's eye stands for the
    chance of a fall. Under such doubt, some block nearly always does.
    """
    require_number("ratio", ratio, 1.0, 1000.0)
    likelihoods = []
    for factor in (ratio, 1 / ratio):
        weighed = belief.replace(masses=belief.masses * np.where(is_chosen, factor, 1.0))
        share = imagine(weighed, doubt, samples, seed).share_fallen.mean()
        likelihoods.append(np.clip(share if fell else 1 - share, 0.005, 0.995))
    return float(likelihoods[0] / sum(likelihoods))


def surprise(
    clip: Boxes, interval: float, samples: int = 32, seed: int = 0
) -> Float[np.ndarray, "frames boxes"]:
    """How far each block in each frame is from where it was expected, in nats. Over 5 is strange.

    `clip` has frames `interval` seconds apart along its first axis, and only their poses are used.
    From each frame, with velocities read from its neighbours, the scene is imagined a little way
    on. Frames too early to be foreseen get zero.
    """
    require_number("interval", interval, 1e-4, 10.0)
    require_integer("samples", samples, 1, MAX_SAMPLES)
    clip, rng = as_batch(clip), np.random.default_rng(seed)
    grain = float(take(clip, 0).grain)
    ahead = max(1, round(1.5 * np.sqrt(grain / GRAVITY) / interval))
    nats = np.zeros(clip.masses.shape)
    if len(nats) <= ahead:
        return nats
    velocities, spins = _rates(clip, interval)
    starts = take(clip.replace(velocities=velocities, spins=spins), slice(None, -ahead))
    scenes = take(starts, np.arange(len(starts.masses)).repeat(samples))
    # A speed read across a collision may be wrong by much of itself.
    velocities = scenes.velocities * rng.normal(1, 0.2, (*scenes.masses.shape, 1))
    scenes = misjudged(scenes.replace(velocities=velocities), 0.03 * grain, rng)
    foreseen = simulate(scenes, ahead * interval).positions.reshape(
        -1, samples, *clip.positions.shape[1:]
    )

    # Blocks that tumble are hard to foresee, so the allowance grows with how the samples differ.
    allowance = 0.1 * grain + np.linalg.norm(foreseen.std(1, keepdims=True), axis=-1)
    misses = np.linalg.norm(foreseen - clip.positions[ahead:, None], axis=-1) / allowance
    nats[ahead:] = np.log(samples) - np.logaddexp.reduce(-3.5 * np.log1p(misses**2 / 4), axis=1)
    return nats * clip.is_block


def _rates(clip: Boxes, interval: float) -> tuple[np.ndarray, np.ndarray]:
    """Velocities and spins, by differences."""
    turns = np.asarray(clip.quaternions)
    flips = np.where((turns[1:] * turns[:-1]).sum(-1) < 0, -1, 1).cumprod(0)
    turns = np.concatenate([turns[:1], turns[1:] * flips[..., None]])
    rate = np.gradient(turns, interval, axis=0)
    spins = turns[..., :1] * rate[..., 1:] - rate[..., :1] * turns[..., 1:]
    spins += np.cross(turns[..., 1:], rate[..., 1:])
    return np.gradient(clip.positions, interval, axis=0), 2 * spins
