"""The `food-truck-observer` task: order the student's favourite lunch, as early as is wise."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from beliefgym.errors import InputError

from ...world_models import Evidence
from ...world_models.campus.layout import EAT, UNREACHABLE, Campus
from ...world_models.campus.minds import Mind, RankedMinds
from ...world_models.campus.observer import (
    NO_MOVE,
    Given,
    MindModel,
    Walk,
    evidence_of,
    given_at_start,
    offset_of,
)
from ...world_models.campus.planning import Rules
from ...world_models.campus.trucks import Trucks
from ...world_models.trees import take
from ..campus.grounds import Grounds, campus_in, observed, require_plannable
from ..campus.options import ObserverOptions
from ..task import Outcome, Task

WAIT = 0
"""Any other action is one more than the kind to order."""
RIGHT_REWARD, WRONG_REWARD = 1.0, -0.5
"""An order pays if it is right more than one time in three, which a blind guess is not."""
DELAY_A_SIDE = -0.1
"""What waiting costs while the student could cross the campus."""
RATIONALITY = 3.0
"""A student with one best action takes it about six times in seven."""
LARGER_SIZE = 16


class ObserverState(NamedTuple):
    campus: Campus
    trucks: Trucks
    walk: Walk
    """All of it: nothing that the observer does can change it."""
    bearings: Float[Array, "steps spots 4"]
    step: Int[Array, ""]
    mind: Mind
    order: Int[Array, ""]
    """The first action other than `WAIT`, if there has been one."""

    @property
    def is_over(self) -> Bool[Array, ""]:
        """The student has eaten, or has run out of time."""
        return (self.walk.moves[self.step] == EAT) | (self.step == len(self.walk.moves) - 1)


class ObserverTask(Task):
    """See docs/food-truck-observer.md."""

    model: MindModel
    grounds: Grounds
    is_informed: bool

    @property
    def observation_space(self) -> spaces.Dict:
        spots = self.grounds.spots
        farthest = np.tile(np.array([UNREACHABLE, UNREACHABLE, 1, 1], np.float32), (spots, 1))
        return spaces.Dict(
            self.grounds.campus_spaces()
            | {
                "trucks": self.grounds.contents_space(),
                "move": spaces.Discrete(NO_MOVE + 1),
                "had_seen": spaces.Box(0, 1, (spots,), np.int8),
                "bearings": spaces.Box(np.full_like(farthest, -1), farthest),
                "is_over": spaces.Discrete(2),
                "order": self.action_space,
            }
        )

    @property
    def action_space(self) -> spaces.Discrete:
        return spaces.Discrete(1 + self.grounds.kinds)

    def reset(self, key: PRNGKeyArray) -> tuple[ObserverState, dict[str, Array]]:
        campus_key, walk_key = jax.random.split(key)
        campus, cell, trucks = self.grounds.sample(campus_key)
        start = given_at_start(campus, cell, trucks, self.is_informed)
        walk = self.model.sample_walk(walk_key, start, self.grounds.longest_walk)
        bearings, zero = evidence_of(start, walk.moves).given.bearings, jnp.zeros((), jnp.int32)
        state = ObserverState(campus, trucks, walk, bearings, zero, take(walk.minds, 0), zero)
        return state, _observation(state)

    def step(self, key: PRNGKeyArray, state: ObserverState, action: Int[Array, ""]) -> Outcome:
        order = jnp.where(state.order == WAIT, action, state.order)
        payment = jnp.where(order == 1 + state.mind.favourite, RIGHT_REWARD, WRONG_REWARD)
        is_due = state.is_over | (state.step + 1 >= self.horizon)
        reward = jnp.where(order == WAIT, DELAY_A_SIDE / self.grounds.side, is_due * payment)
        step = state.step + ~state.is_over
        after = state._replace(step=step, mind=take(state.walk.minds, step), order=order)
        # The last observation adds no move, or the one before would be counted twice.
        observation = _observation(after)
        observation["move"] = jnp.where(state.is_over, NO_MOVE, observation["move"])
        return Outcome(after, observation, reward, state.is_over)

    def hidden(self, state: ObserverState) -> Mind:
        return state.mind

    def evidence(self, observation: dict[str, Array], action: Array) -> Evidence:
        move = observation["move"]
        given = Given(
            campus_in(observation),
            observation["trucks"],
            observation["position"] - offset_of(move),
            observation["had_seen"] > 0,
            observation["bearings"],
        )
        return Evidence(given, move)

    def shifted(self, shift: str) -> Self:
        match shift:
            case "distracted":
                return self.replace(model=self.model.replace(rationality=RATIONALITY / 4))
            case "change-of-mind":
                return self.replace(
                    model=self.model.replace(change_rate=self.model.change_rate + 0.08)
                )
            case "larger-campus":
                if self.grounds.given is not None or self.grounds.side >= LARGER_SIZE:
                    raise InputError(
                        f"larger-campus needs a generated campus under size {LARGER_SIZE}."
                    )
                return self.replace(grounds=self.grounds.replace(size=LARGER_SIZE))
        raise NotImplementedError(shift)

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "spots": self.grounds.spots,
            "kinds": self.grounds.kinds,
            "informed": self.is_informed,
            "change_rate": self.model.change_rate,
        }


def _observation(state: ObserverState) -> dict[str, Array]:
    _, cell, has_seen, move = take(state.walk, state.step)
    return observed(state.campus, cell + offset_of(move)) | {
        "trucks": state.trucks,
        "move": move,
        "had_seen": has_seen,
        "bearings": state.bearings[state.step],
        "is_over": state.is_over,
        "order": state.order,
    }


def make_model(grounds: Grounds, change_rate: float = 0.0) -> MindModel:
    require_plannable(grounds.shape, grounds.spots, views=2 * grounds.kinds)
    minds = RankedMinds(grounds.kinds, grounds.spots, grounds.level_worth)
    return MindModel(minds, Rules(), RATIONALITY, change_rate)


def make_task(options: ObserverOptions) -> ObserverTask:
    grounds = Grounds.of(options, least_grid=LARGER_SIZE)
    horizon = int(options.horizon or grounds.longest_walk + 1)
    model = make_model(grounds, float(options.change_rate))
    return ObserverTask(model, horizon, grounds, options.informed)
