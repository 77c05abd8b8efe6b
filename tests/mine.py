"""What a user might write beside their work: agents in plain NumPy, and a network."""

import numpy as np
import toys

from beliefgym.agents.network import RecurrentNetwork


class Counter:
    """Bayes' rule for the tiger, by hand."""

    def __init__(self, env):
        assert env.task.model.hearing == 0.8
        self.reset(0)

    def reset(self, seed=None):
        self.chance, self.rng = 0.5, np.random.default_rng(seed)

    def act(self, observation, last_action=None):
        before = 0.02 + 0.96 * self.chance
        odds = before / (1 - before) * (4 if observation else 1 / 4)
        self.chance = odds / (1 + odds)
        return 0 if self.chance > 0.96 else 1 if self.chance < 0.04 else toys.LISTEN

    def sample(self, count):
        return self.rng.random(count) < self.chance


class Clumsy:
    def __init__(self, env):
        pass

    def act(self, observation):
        return 7


class Shapeless(Counter):
    def sample(self, count):
        return np.zeros((count, 2))


def network(task, rngs):
    made = RecurrentNetwork(toys.GrowlEncoder(rngs), toys.SideHead(rngs), 8, rngs)
    made.spare = toys.SideHead(rngs)
    return made
