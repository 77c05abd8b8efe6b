"""How well `bayes` knows the risk of a move, and how often its cheap model and the world differ.

python benchmarks/jenga_risk.py [--games 40] [--seed 0] [--fit]

Before each pull of a game, that pull and three others, drawn at random from the legal ones, are
tried in the world, and so is each place before a placing. `--fit` also prints the constants of
agents/jenga/risk.py that fit these best. Those in use are from `--games 14 --seed 7000`.
"""

import argparse

import gymnasium as gym
import jax
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from beliefgym.agents import make_agent
from beliefgym.agents.jenga.risk import assess_pulls, placing_risks, pull_risks
from beliefgym.envs import advance
from beliefgym.envs.jenga.task import FIRST_PLACE, FIRST_PROBE
from beliefgym.world_models.trees import bind, repeat


def trials(games: int, seed: int) -> np.ndarray:
    """For each trial: the stated risk, the cheap model's risk, drag and margin, and the end."""
    env = gym.make("beliefgym/Jenga-v0").unwrapped
    agent, rng, rows = make_agent("bayes", env), np.random.default_rng(seed), []
    first_pull, assess = env.task.first_pull, jax.jit(assess_pulls)
    step = bind(advance, env.task)

    def topples(action: int) -> bool:
        return bool(step(env.episode, np.int32(action))[0].state.stack.has_fallen)

    for game in range(seed, seed + games):
        observation, _ = env.reset(seed=game)
        agent.reset(game)
        has_ended = False
        while not has_ended:
            action = agent.act(observation)
            if action >= first_pull:
                stated = np.ravel(pull_risks(agent.sample(128)))
                known = assess(repeat(env.hidden_state, 1))
                cheap = [np.ravel(part[:, 0].T) for part in (known.risk, known.drag, known.margin)]
                legal = np.flatnonzero(observation["action_mask"][first_pull:])
                for slot in (action - first_pull, *rng.choice(legal, 3)):
                    rows.append(
                        [stated[slot], *(part[slot] for part in cheap), topples(first_pull + slot)]
                    )
            elif FIRST_PLACE <= action < FIRST_PROBE:
                stated, known = (
                    np.asarray(placing_risks(towers))
                    for towers in (agent.sample(128), repeat(env.hidden_state, 1))
                )
                for place in np.flatnonzero(observation["action_mask"][FIRST_PLACE:FIRST_PROBE]):
                    rows.append(
                        [stated[place], known[place], np.nan, np.nan, topples(FIRST_PLACE + place)]
                    )
            observation, _, terminated, truncated, _ = env.step(action)
            has_ended = terminated or truncated
    return np.array(rows, float).T


def fitted(drag: np.ndarray, margin: np.ndarray, fell: np.ndarray) -> np.ndarray:
    def loss(constants: np.ndarray) -> float:
        safe, spread, fatal, drag_spread = constants
        holds = expit((1e3 * margin - safe) / spread) * expit(
            -np.log(drag / fatal + 1e-9) / drag_spread
        )
        return -np.log(np.where(fell, 1 - holds, holds).clip(1e-4)).mean(where=np.isfinite(drag))

    return minimize(loss, [1.0, 1.0, 2.0, 0.5], method="Nelder-Mead").x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fit", action="store_true")
    options = parser.parse_args()
    stated, cheap, drag, margin, fell = trials(options.games, options.seed)

    tenths, error = np.minimum(10 * stated, 9).astype(int), 0.0
    for tenth in np.unique(tenths):
        said, seen = stated[tenths == tenth], fell[tenths == tenth]
        error += abs(said.sum() - seen.sum()) / len(fell)
        print(f"stated {said.mean():.3f}: fell {seen.mean():.3f} of {len(seen)}")
    print(f"{len(fell)} pulls and placings, of which {fell.mean():.1%} toppled the tower")
    print(f"expected calibration error {error:.3f}")
    print(f"Brier skill {1 - np.mean((stated - fell) ** 2) / fell.var():.3f}")
    print(f"given the true tower, the cheap model is wrong on {np.mean((cheap > 0.5) != fell):.1%}")
    if options.fit:
        print(
            "margin and its spread in mm, fatal drag and its spread:",
            fitted(drag, margin, fell > 0),
        )


if __name__ == "__main__":
    main()
