# /// script
# requires-python = ">=3.11"
# dependencies = ["beliefgym", "pomdp-py==1.3.5.1"]
# [tool.uv.sources]
# beliefgym = { path = "..", editable = true }
# ///
"""`bayes` in `food-truck` beside pomdp-py's POMCP, on the same episodes.

POMCP is helped where it can be: it is handed samples of the exact belief at each step, tries no
action that is plainly useless, and rolls out along shortest paths rather than at random.

uv run --script benchmarks/peer_pomcp.py [EPISODES]
"""

import random
import sys
import time
from typing import NamedTuple

import gymnasium as gym
import jax
import numpy as np
import pomdp_py

from beliefgym.agents import make_agent
from beliefgym.envs.campus.grounds import campus_in
from beliefgym.training.bench.statistics import estimate
from beliefgym.world_models.campus.layout import EAST, EAT, NORTH, OFFSETS, SOUTH, WEST, Campus
from beliefgym.world_models.campus.trucks import rumour_chances

SIMULATIONS = (30, 300, 1000)
distances_on = jax.jit(Campus.distances)


class Keyed:
    """pomdp-py's states, actions and observations must be hashable."""

    def __init__(self, key: object) -> None:
        self.key = key

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return self.key == other.key

    def __deepcopy__(self, copied: dict) -> "Keyed":
        return self


class State(Keyed, pomdp_py.State):
    """The cell, or None once fed; and the trucks."""


class Action(Keyed, pomdp_py.Action):
    pass


class Sight(Keyed, pomdp_py.Observation):
    pass


ACTIONS = [Action(action) for action in range(6)]


class Place(NamedTuple):
    ahead: dict[int, tuple[int, int]]
    in_view: tuple[bool, ...]
    distances: tuple[int, ...]


class Lunch(pomdp_py.BlackboxModel):
    def __init__(self, observation: dict, step_cost: float) -> None:
        self.pays, self.step_cost = [*observation["taste"].tolist(), 0.0], step_cost
        distances = np.asarray(distances_on(campus_in(observation)))[..., 0]
        cells = {(x, y) for y, x in np.argwhere(observation["walls"] == 0).tolist()}
        self.places = {}
        for x, y in cells:
            beside = {a: tuple((OFFSETS[a] + (x, y)).tolist()) for a in (WEST, EAST, SOUTH, NORTH)}
            ahead = {action: cell for action, cell in beside.items() if cell in cells}
            in_view = tuple(observation["sight"][:, y, x] > 0)
            self.places[x, y] = Place(ahead, in_view, tuple(distances[y, x].tolist()))

    def sample(self, state: State, action: Action) -> tuple[State, Sight, float, int]:
        cell, trucks = state.key
        if cell is None:
            return state, Sight(None), 0.0, 10**6
        place = self.places[cell]
        if action.key == EAT:
            meal = sum(self.pays[t] for t, d in zip(trucks, place.distances, strict=True) if d == 0)
            return State((None, trucks)), Sight(None), meal - self.step_cost, 1
        cell = place.ahead[action.key]
        seen = tuple(
            t if v else None for t, v in zip(trucks, self.places[cell].in_view, strict=True)
        )
        return State((cell, trucks)), Sight(seen), -self.step_cost, 1


class Sensible(pomdp_py.RolloutPolicy):
    def __init__(self, lunch: Lunch, hopes: list[float]) -> None:
        """`hopes` is each spot's expected pay, by which a rollout judges those not in view."""
        self.lunch, self.hopes = lunch, hopes

    def get_all_actions(self, state: State, history: tuple = ()) -> list[Action]:
        cell = state.key[0]
        moves = [ACTIONS[move] for move in (self.lunch.places[cell].ahead if cell else ())]
        return moves + [ACTIONS[EAT]] * (self.rollout(state).key == EAT)

    def rollout(self, state: State, history: tuple = ()) -> Action:
        (cell, trucks), lunch = state.key, self.lunch
        if cell is None:
            return ACTIONS[EAT]
        place = lunch.places[cell]
        worths = [
            (lunch.pays[truck] if is_seen else hope) - lunch.step_cost * distance
            for truck, hope, is_seen, distance in zip(trucks, self.hopes, *place[1:], strict=True)
        ]
        spot = worths.index(max(worths))
        if place.distances[spot] == 0 or worths[spot] <= 0:
            return ACTIONS[EAT]
        return ACTIONS[min(place.ahead, key=lambda a: lunch.places[place.ahead[a]].distances[spot])]


class Pomcp:
    def __init__(self, simulations: int, env: gym.Env) -> None:
        self.simulations, self.task = simulations, env.unwrapped.task
        self.by_rumour = np.asarray(rumour_chances(self.task.model.kinds), float)

    def reset(self, seed: int) -> None:
        random.seed(seed)
        self.lunch = None

    def act(self, observation: dict) -> int:
        if self.lunch is None:
            self.lunch = Lunch(observation, 1 / self.task.best_meal)
            self.chances = self.by_rumour[observation["rumours"]]
        contents, cell = range(len(self.by_rumour)), tuple(observation["position"].tolist())
        is_seen = observation["in_view"] < len(contents)
        self.chances[is_seen] = np.eye(len(contents))[observation["in_view"][is_seen]]
        draws = [random.choices(contents, row, k=self.simulations) for row in self.chances]
        belief = pomdp_py.Particles([State((cell, trucks)) for trucks in zip(*draws, strict=True)])
        policy = Sensible(self.lunch, (self.chances @ self.lunch.pays).tolist())
        planner = pomdp_py.POMCP(
            max_depth=40,
            discount_factor=1.0,
            num_sims=self.simulations,
            planning_time=-1,
            exploration_const=0.3,
            rollout_policy=policy,
        )
        return planner.plan(pomdp_py.Agent(belief, policy, blackbox_model=self.lunch)).key


def play(env: gym.Env, agent: object, seed: int) -> tuple[float, float]:
    """The return, and the seconds that the agent took."""
    observation, _ = env.reset(seed=seed)
    agent.reset(seed)
    total, seconds, is_over = 0.0, 0.0, False
    while not is_over:
        started = time.perf_counter()
        action = agent.act(observation)
        seconds += time.perf_counter() - started
        observation, reward, *endings, _ = env.step(action)
        total, is_over = total + reward, any(endings)
    return total, seconds


env = gym.make("beliefgym/FoodTruck-v0")
agents = [make_agent("bayes", env), *(Pomcp(count, env) for count in SIMULATIONS)]
for agent in agents[:2]:
    play(env, agent, 0)
seeds = range(int(sys.argv[1]) if sys.argv[1:] else 40)
returns, seconds = np.transpose([[play(env, agent, seed) for agent in agents] for seed in seeds])
print(f"ours: return {returns[0].mean():.3f}, {1e3 * seconds[0].mean():.1f} ms an episode")
for count, theirs, taken in zip(SIMULATIONS, returns[1:], seconds[1:], strict=True):
    gap, low, high, _ = estimate(theirs - returns[0])
    print(
        f"POMCP, {count} simulations: return {theirs.mean():.3f}, {gap:+.3f} ({low:+.3f} to",
        f"{high:+.3f}) on ours; {1e3 * taken.mean():.0f} ms,",
        f"{taken.mean() / seconds[0].mean():.0f} times ours",
    )
