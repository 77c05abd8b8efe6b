"""The rules of `jenga`: look, probe, pull a block and place it on top, until the tower falls."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from ...world_models import Evidence, static
from ...world_models.jenga.model import (
    MOST_FORCE,
    PLACE,
    POSE_RANGE,
    PULL,
    WAIT,
    JengaModel,
    Move,
    Seen,
    Sensed,
    Stack,
)
from ...world_models.jenga.sight import SIDES, picture_shape
from ...world_models.jenga.tower import Tower, may_be_taken, open_layer
from ..task import Outcome, Task
from .options import JengaOptions

LOOK, FIRST_PLACE, FIRST_PROBE = 0, 1, 4
"""Then come a probe of each slot, and a pull of each slot, from the bottom."""
ILLEGAL_REWARD = -0.1


class JengaState(NamedTuple):
    stack: Stack
    side: Int[Array, ""]
    may_look: Bool[Array, ""]
    probes_left: Int[Array, ""]
    is_holding: Bool[Array, ""]
    moves: Int[Array, ""]
    """Blocks safely placed, by all players."""


class JengaTask(Task):
    """See docs/jenga.md."""

    model: JengaModel
    players: int = static()
    probes: int = static()

    is_heavy = True

    @property
    def slots(self) -> int:
        return self.model.first_layout.size

    @property
    def first_pull(self) -> int:
        return FIRST_PROBE + self.slots

    @property
    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(self.first_pull + self.slots)

    @property
    def observation_space(self) -> spaces.Dict:
        layers = len(self.model.first_layout)
        reach = np.tile(POSE_RANGE, (layers, 3, 1))
        sights = {
            "image": spaces.Box(0, 255, picture_shape(layers), np.uint8),
            "poses": spaces.Box(-reach, reach),
        }
        return spaces.Dict(
            {
                self.model.sight: sights[self.model.sight],
                "force": spaces.Box(-MOST_FORCE, MOST_FORCE, (1,)),
                "touched": spaces.Discrete(self.slots + 1),
                "layout": spaces.Box(0, 1, (self.slots,), np.int8),
                "side": spaces.Discrete(SIDES),
                "player": spaces.Discrete(2),
                "action_mask": spaces.Box(0, 1, (int(self.action_space.n),), np.int8),
            }
        )

    def reset(self, key: PRNGKeyArray) -> tuple[JengaState, dict[str, Array]]:
        tower_key, sight_key = jax.random.split(key)
        zero = jnp.zeros((), jnp.int32)
        state = JengaState(
            self.model.sample_prior(tower_key), zero, zero == 0, zero + self.probes, zero > 0, zero
        )
        return state, self._observation(sight_key, state, zero + self.slots, jnp.zeros(()))

    def step(self, key: PRNGKeyArray, state: JengaState, action: Int[Array, ""]) -> Outcome:
        move_key, feel_key, sight_key = jax.random.split(key, 3)
        is_legal = self._mask(state)[action]
        kind = jnp.searchsorted(
            np.array([FIRST_PLACE, FIRST_PROBE, self.first_pull]), action, "right"
        )
        looks, places, probes, pulls = is_legal & (kind == np.arange(4))
        slot = jnp.where(places, action - FIRST_PLACE, (action - FIRST_PROBE) % self.slots)

        force = (probes | pulls) * self.model.feel(feel_key, state.stack, slot)
        move = Move(jnp.select([pulls, places], [PULL, PLACE], WAIT), slot)
        stack = self.model.sample_transition(move_key, state.stack, move)
        is_done = places & ~stack.has_fallen
        after = JengaState(
            stack,
            (state.side + looks) % SIDES,
            places | (state.may_look & ~looks),
            jnp.where(places, self.probes, state.probes_left - probes),
            pulls | (state.is_holding & ~places),
            state.moves + is_done,
        )
        reward = 1.0 * is_done if self.players == 1 else -1.0 * (is_legal & stack.has_fallen)
        observation = self._observation(
            sight_key, after, jnp.where(probes | pulls, slot, self.slots), force
        )
        is_full = open_layer(stack.tower.is_present) == stack.tower.layers
        return Outcome(
            after,
            observation,
            jnp.where(is_legal, reward, ILLEGAL_REWARD),
            stack.has_fallen | is_full,
        )

    def hidden(self, state: JengaState) -> Tower:
        return state.stack.tower

    def evidence(self, observation: dict[str, Array], action: Array) -> Evidence:
        seen = Seen(layout_of(observation), observation["side"], observation["touched"])
        return Evidence(seen, Sensed(observation[self.model.sight], observation["force"][0]))

    def legal_actions(self, observation: dict[str, Array]) -> Bool[Array, " actions"]:
        return observation["action_mask"] > 0

    def shifted(self, shift: str) -> Self:
        changes = {
            "sticky": {"stickiness": 2.0},
            "shaky-hand": {"shakiness": 3.0},
            "tilted": {"slope": (0.021, 0.016)},
            "biased-force": {"force_bias": 0.4},
        }
        return self.replace(model=self.model.replace(**changes[shift]))

    @property
    def settings(self) -> dict[str, Any]:
        return {"sight": self.model.sight}

    def _mask(self, state: JengaState) -> Bool[Array, " actions"]:
        is_present = state.stack.tower.is_present
        free = may_be_taken(is_present).ravel() & ~state.is_holding
        places = ~is_present[open_layer(is_present)] & state.is_holding
        mask = jnp.concatenate([state.may_look[None], places, free & (state.probes_left > 0), free])
        return mask & ~state.stack.has_fallen

    def _observation(
        self, key: PRNGKeyArray, state: JengaState, touched: Array, force: Array
    ) -> dict[str, Array]:
        return {
            self.model.sight: self.model.see(key, state.stack, state.side),
            "force": force[None],
            "touched": touched,
            "layout": state.stack.tower.is_present.ravel(),
            "side": state.side,
            "player": state.moves % self.players,
            "action_mask": self._mask(state),
        }


def layout_of(observation: dict[str, Array]) -> Bool[Array, "layers 3"]:
    return observation["layout"].reshape(-1, 3) > 0


def make_task(options: JengaOptions) -> JengaTask:
    model = JengaModel(int(options.layers), options.sight)
    return JengaTask(model, int(options.horizon), int(options.players), int(options.probes))
