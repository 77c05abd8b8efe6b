"""The `tower` task: answer a question about a tower with a probability, or pay to look again."""

from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt8, UInt32

from ...world_models import Evidence
from ...world_models.blocks.raycast import Light
from ...world_models.tower.model import PIXELS, SIDES, TowerModel
from ...world_models.tower.questions import QUESTIONS, settle
from ...world_models.tower.stacking import COLOURS, Blocks, Stacking
from ..task import Outcome, Task
from .options import TowerOptions

ANSWER, LOOK = 0, 1
"""The first part of an action. The second is the chance of yes, in percent."""


class TowerState(NamedTuple):
    tower: Blocks
    question: Int[Array, ""]
    side: Int[Array, ""]
    image: UInt8[Array, "rows columns 3"]
    luck: UInt32[Array, "2"]
    """The key of the experiment, kept so that a viewer can show the very collapse."""
    percent: Int[Array, ""]
    """The answer given, or -1."""
    was_yes: Bool[Array, ""]
    """How the experiment came out, once there is an answer."""

    @property
    def observation(self) -> dict[str, Array]:
        return {"image": self.image, "question": self.question, "side": self.side}


def brier_reward(chance: Float[Array, ""], was_yes: Bool[Array, ""]) -> Float[Array, ""]:
    """1 for a sure and right answer, 0 for an even one, -3 for a sure and wrong one."""
    return 1 - 4 * (chance - was_yes) ** 2


class TowerTask(Task):
    """See docs/tower.md."""

    model: TowerModel
    look_cost: float

    is_heavy = True

    @property
    def observation_space(self) -> spaces.Dict:
        return spaces.Dict(
            image=spaces.Box(0, 255, (PIXELS, PIXELS, 3), np.uint8),
            question=spaces.Discrete(len(QUESTIONS)),
            side=spaces.Discrete(SIDES),
        )

    @property
    def action_space(self) -> spaces.MultiDiscrete:
        return spaces.MultiDiscrete([2, 101])

    def reset(self, key: PRNGKeyArray) -> tuple[TowerState, dict[str, Array]]:
        tower_key, question_key, image_key, luck = jax.random.split(key, 4)
        side = jnp.zeros((), jnp.int32)
        tower = self.model.sample_prior(tower_key, side)
        state = TowerState(
            tower,
            jax.random.randint(question_key, (), 0, len(QUESTIONS), jnp.int32),
            side,
            self.model.sample_reading(image_key, tower, side),
            jax.random.key_data(luck),
            side - 1,
            jnp.array(False),
        )
        return state, state.observation

    def step(self, key: PRNGKeyArray, state: TowerState, action: Int[Array, "2"]) -> Outcome:
        looks, percent = action[0] == LOOK, action[1]
        side = jnp.minimum(state.side + looks, SIDES - 1)
        image = self.model.sample_reading(key, state.tower, side)
        luck = jax.random.wrap_key_data(state.luck)
        experiment = partial(settle, self.model, luck, state.tower, state.question)
        # A vector env also steps the slots that have ended, and their experiments are done.
        was_yes = jax.lax.cond(looks | (state.percent >= 0), lambda: state.was_yes, experiment)
        after = state._replace(
            side=side,
            image=jnp.where(side > state.side, image, state.image),
            percent=jnp.where(looks, -1, percent),
            was_yes=was_yes,
        )
        reward = jnp.where(looks, -self.look_cost, brier_reward(percent / 100, was_yes))
        return Outcome(after, after.observation, reward, ~looks)

    def hidden(self, state: TowerState) -> Blocks:
        return state.tower

    def evidence(self, observation: dict[str, Array], action: Array) -> Evidence:
        return Evidence(observation["side"], observation["image"])

    def shifted(self, shift: str) -> Self:
        model = self.model
        changes = {
            "occluder": {"board_height": 0.85},
            "more-blocks": {"stacking": Stacking(model.stacking.usual_count + 4)},
            "lighting": {"light": Light((0.7, -0.45, -0.55), 0.38, 0.5)},
            "masses": {"densities": jax.device_put(np.where(np.array(COLOURS) == "red", 8.0, 1.0))},
        }
        return self.replace(model=model.replace(**changes[shift]))

    @property
    def settings(self) -> dict[str, Any]:
        return {"usual_count": self.model.stacking.usual_count}


def make_task(options: TowerOptions) -> TowerTask:
    model = TowerModel(Stacking(options.blocks + 0.5), Light(), jnp.ones(len(COLOURS)), 0.0)
    return TowerTask(model, int(options.horizon), float(options.look_cost))
