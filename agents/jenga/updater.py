"""The belief of `bayes` and `hybrid`: Gaussian poses, and for each layer, samples of its wood.

How a layer shares its load depends on its own three blocks alone. So each layer has its own
samples, drawn afresh and weighed against all its readings whenever it is touched.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ...world_models import Evidence, static
from ...world_models.inference import Particles, Report, Updater
from ...world_models.inference.particles import equally_weighted, normalise, pick
from ...world_models.inference.updater import make_report
from ...world_models.jenga import sketch
from ...world_models.jenga.model import JengaModel, Seen, Sensed, Wood, from_standard
from ...world_models.jenga.tower import USUAL_FRICTION, WEIGHT, Tower, blocks_above
from ...world_models.noise import to_normal, uniforms
from ...world_models.trees import select, take
from .network import JengaNetwork
from .poses import Poses

_KEPT = 128
"""Samples of each layer."""
_TOUCHES = 8
"""A layer's readings past this many take the place of the oldest."""
_PRIOR_SHARE = 0.2
"""Of the draws of `hybrid`. It bounds the weights where the network is confidently wrong."""


class Touches(NamedTuple):
    """Leading axes are (layers, touches), after the slots of the beam's rows."""

    place: Int[Array, "layers touches"]
    force: Float[Array, "layers touches"]
    beam: sketch.Beam
    made: Int[Array, " layers"]


class Knowledge(NamedTuple):
    is_present: Bool[Array, "layers 3"]
    side: Int[Array, ""]
    """Of the last picture, or -1."""
    poses: Poses
    wood: Float[Array, "layers kept 2 3"]
    """Thickness and log-friction, in standard deviations from the usual."""
    before: Float[Array, "2 layers 2 3"]
    """Their mean and spread when the block came to its slot."""
    held: Float[Array, "2 2"]
    """The same for the block in the hand."""
    touches: Touches
    memory: Any


class JengaFilter(Updater):
    model: JengaModel
    network: JengaNetwork | None
    draws: int = static()

    def blank(self) -> Knowledge:
        is_present = jnp.asarray(self.model.first_layout)
        layers, shape = len(is_present), (len(is_present), _TOUCHES)
        beam = sketch.Beam(jnp.ones((3, *shape), bool), jnp.zeros((3, *shape)), jnp.zeros(shape))
        usual = jnp.zeros((layers, 2, 3))
        return Knowledge(
            is_present,
            jnp.array(-1, jnp.int32),
            Poses.of_new_tower(is_present),
            jnp.zeros((layers, _KEPT, 2, 3)),
            jnp.stack([usual, usual + 1]),
            jnp.zeros((2, 2)),
            Touches(
                jnp.zeros(shape, jnp.int32), jnp.zeros(shape), beam, jnp.zeros(layers, jnp.int32)
            ),
            None if self.network is None else self.network.blank_memory(),
        )

    def update(
        self, key: PRNGKeyArray, belief: Knowledge, evidence: Evidence
    ) -> tuple[Knowledge, Report]:
        first_key, touch_key, place_key = jax.random.split(key, 3)
        seen: Seen = evidence.given
        sensed: Sensed = evidence.reading
        wood = belief.wood
        wood = jax.lax.cond(belief.side < 0, lambda: _normal(first_key, wood.shape), lambda: wood)
        memory = None if self.network is None else self.network.advance(belief.memory, evidence)
        belief = belief._replace(wood=wood, memory=memory)

        is_touch = seen.touched < seen.is_present.size
        belief, log_evidence = jax.lax.cond(
            is_touch,
            lambda: self._touched(touch_key, belief, seen.touched, sensed.force),
            lambda: (belief, jnp.zeros(())),
        )
        gone, come = (
            (belief.is_present & ~seen.is_present).ravel(),
            (seen.is_present & ~belief.is_present).ravel(),
        )
        belief = jax.lax.cond(
            gone.any(), lambda: _pulled(belief, gone.argmax(), sensed.force), lambda: belief
        )
        belief = jax.lax.cond(
            come.any(), lambda: _placed(place_key, belief, come.argmax()), lambda: belief
        )

        if self.model.sight == "poses":
            poses = belief.poses.given_poses(seen.is_present, sensed.sight)
        else:
            # The same scene from the same side has the same errors, so it would add nothing.
            poses = jax.lax.cond(
                gone.any() | come.any() | (seen.side != belief.side),
                lambda: belief.poses.given_picture(
                    seen.is_present, seen.side, sensed.sight, self.model.blocks
                ),
                lambda: belief.poses,
            )
        belief = belief._replace(
            is_present=seen.is_present, side=seen.side.astype(jnp.int32), poses=poses
        )
        return belief, make_report(log_evidence, evaluations=is_touch * self.draws)

    def sample(self, key: PRNGKeyArray, belief: Knowledge, count: int) -> Tower:
        pose_key, wood_key = jax.random.split(key)
        towers = jax.vmap(belief.poses.tower, (None, 0))(
            belief.is_present, belief.poses.sample(pose_key, count)
        )
        # Each layer's samples are in a random order, and are used in turn.
        turns = (jax.random.randint(wood_key, (), 0, _KEPT) + np.arange(count)) % _KEPT
        thickness, friction = from_standard(belief.wood[:, turns].transpose(2, 1, 0, 3))
        return towers._replace(thickness=thickness, friction=friction)

    def particles(self, belief: Knowledge) -> Particles:
        return equally_weighted(self.sample(jax.random.key(0), belief, _KEPT))

    def best_guess(self, key: PRNGKeyArray, belief: Knowledge, queries: Any) -> Tower:
        """The mean pose, and in each layer the sample with the most others near it."""
        gaps = ((belief.wood[:, :, None, 0] - belief.wood[:, None, :, 0]) ** 2).sum(-1)
        best = jnp.exp(-gaps).sum(-1).argmax(1)
        thickness, friction = from_standard(belief.wood[np.arange(len(best)), best].swapaxes(0, 1))
        return belief.poses.tower(belief.is_present)._replace(
            thickness=thickness, friction=friction
        )

    def _touched(
        self, key: PRNGKeyArray, belief: Knowledge, slot: Array, force: Array
    ) -> tuple[Knowledge, Float[Array, ""]]:
        """Also this force's log-evidence, on the scale of `force_fits`. The report has no other."""
        draw_key, pick_key, order_key = jax.random.split(key, 3)
        layer, old = slot // 3, belief.touches
        beam = jax.tree.map(
            lambda row: row[..., layer], sketch.beams_of(belief.poses.tower(belief.is_present))
        )
        at = ..., layer, old.made[layer] % _TOUCHES
        noted = jax.tree.map(
            lambda past, new: past.at[at].set(new), old[:3], (slot % 3, force, beam)
        )
        touches = Touches(*noted, made=old.made.at[layer].add(1))

        wood, log_weights = self._proposed(draw_key, belief, layer)

        def fits(turn: Array, wood: Wood) -> Float[Array, " draws"]:
            thickness, friction = from_standard(wood.transpose(1, 2, 0))
            place, felt, beam = jax.tree.map(lambda past: past[..., layer, turn], touches[:3])
            beam = jax.tree.map(lambda part: part[..., None], beam)
            grips = sketch.grips(beam, sketch.load_shares(beam, thickness), friction)
            return sketch.force_fits(felt, grips[place])

        log_weights = jax.lax.fori_loop(
            0,
            jnp.minimum(touches.made[layer], _TOUCHES),
            lambda turn, log_weights: log_weights + jnp.log(fits(turn, wood)),
            log_weights,
        )
        picked = jax.random.permutation(order_key, pick(pick_key, normalise(log_weights)[0], _KEPT))
        after = belief._replace(wood=belief.wood.at[layer].set(wood[picked]), touches=touches)
        return after, jnp.log(fits(at[-1], belief.wood[layer]).mean())

    def _proposed(
        self, key: PRNGKeyArray, belief: Knowledge, layer: Array
    ) -> tuple[Wood, Float[Array, " draws"]]:
        """Draws of a layer's wood, and the log of their prior over their proposal."""
        prior_key, network_key = jax.random.split(key)
        mean, spread = belief.before[:, layer]
        wood = mean + spread * _normal(prior_key, (self.draws, 2, 3))
        if self.network is None:
            return wood, jnp.zeros(self.draws)
        guess = take(self.network.wood_of(belief.memory), layer)
        from_prior = math.ceil(_PRIOR_SHARE * self.draws)
        wood = select(
            np.arange(self.draws) < from_prior, wood, guess.sample(network_key, self.draws)
        )
        log_prior = norm.logpdf(wood, mean, spread).sum((1, 2))
        log_guess = jax.vmap(guess.log_density)(wood)
        shares = np.log([from_prior, max(self.draws - from_prior, 1e-9)])
        return wood, log_prior - jnp.logaddexp(shares[0] + log_prior, shares[1] + log_guess)


def _pulled(belief: Knowledge, slot: Array, force: Array) -> Knowledge:
    wood = belief.wood[slot // 3, :, :, slot % 3]
    burden = blocks_above(belief.is_present)[slot // 3].clip(1)
    load_share = jnp.maximum(force / (USUAL_FRICTION * WEIGHT) - 1, 0) / (2 * burden)
    held = jnp.stack([wood.mean(0), wood.std(0).clip(0.3)])
    return belief._replace(held=held, poses=belief.poses.after_pull(slot, load_share))


def _placed(key: PRNGKeyArray, belief: Knowledge, slot: Array) -> Knowledge:
    layer, place, (mean, spread) = slot // 3, slot % 3, belief.held
    return belief._replace(
        poses=belief.poses.after_placing(belief.is_present, slot),
        wood=belief.wood.at[layer, :, :, place].set(mean + spread * _normal(key, (_KEPT, 2))),
        before=belief.before.at[:, layer, :, place].set(belief.held),
    )


def _normal(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    return to_normal(uniforms(key, 1, shape)[0])
