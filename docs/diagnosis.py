"""A world of one's own: order tests, and then treat one disease or send the patient home."""

from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from gymnasium import spaces
from jax import Array
from jax.scipy.special import entr

from beliefgym import World
from beliefgym.agents import AgentKit, Planner, TrainingPlan
from beliefgym.agents.choices import ChoicesHead
from beliefgym.agents.network import RecurrentNetwork
from beliefgym.agents.ppo import PpoPlan
from beliefgym.agents.reweighing import Reweighing
from beliefgym.envs import Outcome, Task
from beliefgym.world_models import Categorical, Evidence, FiniteModel
from beliefgym.world_models.inference import Enumerator, Particles

DISEASES, TESTS = 5, 10
PLACES = 2 ** np.arange(DISEASES)


class NoisyOr(FiniteModel):
    """A state is 0 or 1 for each disease. Each one present may cause each symptom on its own."""

    strengths: Array  # (tests + 1, diseases). The last row is for no test, as at the start.
    prevalence: float = 0.2
    leak: float = 0.05

    def chances(self, state: Array) -> Array:
        return 1 - (1 - self.leak) * jnp.prod(1 - self.strengths * state, axis=1)

    def all_states(self, given: Any) -> Array:
        return jnp.arange(2**DISEASES)[:, None] // PLACES % 2

    def sample_prior(self, key: Array, given: Any) -> Array:
        return jax.random.bernoulli(key, self.prevalence, (DISEASES,)).astype(int)

    def prior_log_density(self, state: Array, given: Any) -> Array:
        return jax.scipy.stats.bernoulli.logpmf(state, self.prevalence).sum()

    def predict(self, log_probs: Array, given: Any) -> Array:
        return log_probs  # nobody falls ill or recovers meanwhile

    def sample_reading(self, key: Array, state: Array, given: Array) -> Array:
        return jax.random.bernoulli(key, self.chances(state)[given]).astype(int)

    def log_likelihood(self, state: Array, evidence: Evidence) -> Array:
        test, result = evidence
        return jax.scipy.stats.bernoulli.logpmf(result, self.chances(state)[test])

    @property
    def queries(self) -> dict[str, Categorical]:
        return {"diseases": Categorical(lambda state: (state @ PLACES)[None], 2**DISEASES)}


def cures(state: Array) -> Array:
    """Whether each treatment is right, and then whether going home is."""
    return jnp.append(state, ~state.any())


class Clinic(Task):
    """The actions are the tests, the treatments, and going home."""

    observation_space = spaces.MultiDiscrete([TESTS + 1, 2])
    action_space = spaces.Discrete(TESTS + DISEASES + 1)

    def reset(self, key: Array) -> tuple[Array, Array]:
        state_key, result_key = jax.random.split(key)
        state = self.model.sample_prior(state_key, TESTS)
        return state, jnp.array([TESTS, self.model.sample_reading(result_key, state, TESTS)])

    def step(self, key: Array, state: Array, action: Array) -> Outcome:
        test, is_done = jnp.minimum(action, TESTS), action >= TESTS
        reward = jnp.where(is_done, 2 * cures(state)[action - TESTS] - 1, -0.03)
        result = self.model.sample_reading(key, state, test)
        return Outcome(state, jnp.array([test, result]), reward, is_done)

    def evidence(self, observation: Array, action: Array) -> Evidence:
        return Evidence(given=observation[0], reading=observation[1])

    def shifted(self, shift: str) -> Self:
        changes = {"epidemic": {"prevalence": 0.5}, "false-alarms": {"leak": 0.4}}
        return self.replace(model=self.model.replace(**changes[shift]))


class Doctor(Planner):
    """Orders the most informative test, until one decision is 90% sure to be right."""

    model: NoisyOr

    def plan(self, key: Array, carried: Any, hypotheses: Particles, observation: Array) -> Any:
        def entropy(chance: Array) -> Array:
            return entr(chance) + entr(1 - chance)

        weights, chances = hypotheses.weights, jax.vmap(self.model.chances)(hypotheses.states)
        information = entropy(weights @ chances) - weights @ entropy(chances)
        right = weights @ jax.vmap(cures)(hypotheses.states)
        action = jnp.where(right.max() > 0.9, TESTS + right.argmax(), information[:TESTS].argmax())
        return carried, action


class ResultEncoder(nnx.Embed):
    def __call__(self, evidence: Evidence) -> Array:
        return super().__call__(2 * evidence.given + evidence.reading)


class Kit(AgentKit):
    training = TrainingPlan(150, steps=10, firsts=0, learning_rate=0.01, planner_samples=16)
    ppo = PpoPlan(rounds=100)

    def planner(self) -> Doctor:
        return Doctor(256, self.task.model)

    def bayes(self, budget: int | None) -> Enumerator:
        return Enumerator(self.task.model)

    def network(self, rngs: nnx.Rngs) -> RecurrentNetwork:
        encoder = ResultEncoder(2 * (TESTS + 1), 32, rngs=rngs)
        return RecurrentNetwork(encoder, ChoicesHead([2] * DISEASES, 32, rngs), 32, rngs)

    def hybrid(self, network: Any, budget: int | None) -> Reweighing:
        return Reweighing(self.task.model, network, 0.0, budget or 64, self.task.horizon + 1)


@dataclass(frozen=True)
class Options:
    horizon: int = 20


def make_task(options: Options) -> Clinic:
    rng = np.random.default_rng(0)
    strengths = 0.5 * (rng.random((TESTS + 1, DISEASES)) < 0.2)
    strengths[np.arange(TESTS), np.arange(TESTS) % DISEASES], strengths[TESTS] = 0.85, 0.0
    return Clinic(NoisyOr(jnp.asarray(strengths.astype(np.float32))), options.horizon)


WORLD = World(
    name="diagnosis",
    gym_id="mine/Diagnosis-v0",
    summary="Order tests, and then treat one disease or send the patient home.",
    options="diagnosis:Options",
    task="diagnosis:make_task",
    kit="diagnosis:Kit",
    shifts={"epidemic": "diseases are commoner", "false-alarms": "tests are often positive anyway"},
)
