"""Two small worlds that are nothing like a robot, so that the interfaces are not shaped by one."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from gymnasium import spaces
from jax.scipy.stats import norm

from beliefgym import World
from beliefgym.agents import AgentKit, Planner, TrainingPlan
from beliefgym.agents.network import Head, RecurrentNetwork
from beliefgym.agents.ppo import PpoPlan
from beliefgym.envs import Outcome, Task
from beliefgym.envs.canvas import INK, Painter, pygame
from beliefgym.world_models import Categorical, Continuous, FiniteModel, WorldModel
from beliefgym.world_models.inference import ChainUpdater, Enumerator, FromPrior


@dataclass(frozen=True)
class Options:
    horizon: int = 12


LISTEN = 2


class TigerModel(FiniteModel):
    """A tiger is behind door 0 or 1, and now and then changes sides. Growls are often misheard."""

    hearing: float = 0.8
    restlessness: float = 0.02

    def all_states(self, given):
        return jnp.arange(2)

    def sample_prior(self, key, given):
        return jax.random.randint(key, (), 0, 2)

    def prior_log_density(self, state, given):
        return jnp.log(0.5)

    def sample_transition(self, key, state, given):
        return state ^ jax.random.bernoulli(key, self.restlessness)

    def transition_log_density(self, state, parent, given):
        return jnp.log(jnp.where(state == parent, 1 - self.restlessness, self.restlessness))

    def sample_reading(self, key, state, given):
        return state ^ ~jax.random.bernoulli(key, self.hearing)

    def log_likelihood(self, state, evidence):
        return jnp.log(jnp.where(evidence.reading == state, self.hearing, 1 - self.hearing))

    @property
    def queries(self):
        return {"side": Categorical(lambda state: state[None], 2)}


class TigerTask(Task):
    observation_space = property(lambda self: spaces.Discrete(2))
    action_space = property(lambda self: spaces.Discrete(3))

    def reset(self, key):
        side_key, growl_key = jax.random.split(key)
        side = self.model.sample_prior(side_key, None)
        return side, self.model.sample_reading(growl_key, side, None)

    def step(self, key, state, action):
        side_key, growl_key = jax.random.split(key)
        reward = jnp.where(action == LISTEN, -0.1, jnp.where(action == state, -10.0, 1.0))
        side = self.model.sample_transition(side_key, state, action)
        return Outcome(
            side, self.model.sample_reading(growl_key, side, action), reward, action != LISTEN
        )

    def shifted(self, shift):
        return self.replace(model=self.model.replace(hearing=0.6))


class TigerPlanner(Planner):
    def plan(self, key, carried, hypotheses, observation):
        behind_one = hypotheses.weights @ hypotheses.states
        return carried, jnp.where(behind_one > 0.96, 0, jnp.where(behind_one < 0.04, 1, LISTEN))


class SideHead(Head):
    def __init__(self, rngs):
        self.logits = nnx.Linear(8, 2, rngs=rngs)

    def log_density(self, summary, state):
        return jax.nn.log_softmax(self.logits(summary))[state]

    def sample(self, key, summary, count):
        return jax.random.categorical(key, self.logits(summary), shape=(count,))


class GrowlEncoder(nnx.Module):
    def __init__(self, rngs):
        self.codes = nnx.Embed(2, 8, rngs=rngs)

    def __call__(self, evidence):
        return self.codes(evidence.reading)


class TigerKit(AgentKit):
    training = TrainingPlan(
        40, episodes=256, steps=6, firsts=1, batch=128, learning_rate=0.03, warm_up=1
    )
    ppo = PpoPlan(rounds=60, envs=128, steps=12, learning_rate=0.01, held_out_episodes=2000)

    def planner(self):
        return TigerPlanner(samples=64)

    def bayes(self, budget):
        return Enumerator(self.task.model)

    def network(self, rngs):
        return RecurrentNetwork(GrowlEncoder(rngs), SideHead(rngs), 8, rngs)


def make_tiger(options):
    return TigerTask(TigerModel(), options.horizon)


SIDE = 8
ANSWER, LOOK_AGAIN = 0, 1


class SpotModel(WorldModel):
    """A noisy still image of one soft spot of light, whose centre is hidden."""

    noise: float = 0.5

    def render(self, centre):
        pixels = (jnp.arange(SIDE) + 0.5) / SIDE
        squared = (pixels - centre[0]) ** 2 + (pixels[:, None] - centre[1]) ** 2
        return jnp.exp(-0.5 * squared / 0.15**2)

    def sample_prior(self, key, given):
        return jax.random.uniform(key, (2,))

    def prior_log_density(self, state, given):
        return jnp.where(((state >= 0) & (state <= 1)).all(), 0.0, -jnp.inf)

    def sample_reading(self, key, state, given):
        return self.render(state) + self.noise * jax.random.normal(key, (SIDE, SIDE))

    def log_likelihood(self, state, evidence):
        return norm.logpdf(evidence.reading, self.render(state), self.noise).sum()

    @property
    def queries(self):
        return {
            "centre": Continuous(lambda state: state.T, (0.02, 0.02), 1.0),
            "half": Categorical(lambda state: state.T[:1] > 0.5, 2),
        }


class SpotTask(Task):
    """Say which half the spot is in, or pay for another exposure."""

    observation_space = property(lambda self: spaces.Box(-9, 9, (SIDE, SIDE), np.float32))
    action_space = property(lambda self: spaces.MultiDiscrete([2, 2]))

    def reset(self, key):
        centre_key, image_key = jax.random.split(key)
        centre = self.model.sample_prior(centre_key, None)
        return centre, self.model.sample_reading(image_key, centre, None)

    def step(self, key, state, action):
        answers = action[0] == ANSWER
        reward = jnp.where(answers, action[1] == (state[0] > 0.5), -0.02)
        return Outcome(state, self.model.sample_reading(key, state, action), reward, answers)


class Wander(FromPrior):
    def perturb(self, model, key, states, parents, evidence):
        size_key, step_key = jax.random.split(key)
        size = 0.03 * 15 ** jax.random.uniform(size_key, (len(states), 1))
        return states + size * jax.random.normal(step_key, states.shape)


class SpotPlanner(Planner):
    def start(self):
        return jnp.zeros((), jnp.int32)

    def plan(self, key, carried, hypotheses, observation):
        right = hypotheses.weights @ (hypotheses.states[:, 0] > 0.5)
        is_done = (jnp.abs(right - 0.5) > 0.45) | (carried == 3)
        return carried + 1, jnp.stack([jnp.where(is_done, ANSWER, LOOK_AGAIN), right > 0.5])


class SpotKit(AgentKit):
    def planner(self):
        return SpotPlanner(samples=64)

    def bayes(self, budget):
        return ChainUpdater(self.task.model, Wander(), budget or 128, moves=100, max_readings=4)


class SpotPainter(Painter):
    size = (64, 64)

    def draw(self, state):
        surface = pygame.Surface(self.size)
        pygame.draw.circle(surface, INK, (64 * state).tolist(), 6)
        return surface


def make_spot(options):
    return SpotTask(SpotModel(), options.horizon)


WORLDS = TIGER, SPOT = (
    World(
        name="tiger",
        gym_id="toys/Tiger-v0",
        summary="Listen, then open the door <without> the tiger.",
        options="toys:Options",
        task="toys:make_tiger",
        kit="toys:TigerKit",
        shifts={"deaf": "growls are misheard twice as often"},
        agents=("bayes", "amortized", "point", "oracle", "ppo", "random"),
    ),
    World(
        name="spot",
        gym_id="toys/Spot-v0",
        summary="Find a spot of light in a noisy image.",
        options="toys:Options",
        task="toys:make_spot",
        kit="toys:SpotKit",
        painter="toys:SpotPainter",
        agents=("bayes", "point", "oracle", "random"),
    ),
)
