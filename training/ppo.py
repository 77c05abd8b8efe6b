"""Proximal policy optimisation (Schulman and others 2017) of a recurrent policy, all in JAX."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from ..agents import Policy
from ..agents.planner import RandomPlanner
from ..agents.ppo import WIDTH, LearntPolicy, PolicyNetwork, PpoPlan, action_from, numbers_of
from ..envs import Task, advance, begin
from ..envs.episode import Episode
from ..envs.spaces import zero_action
from ..envs.task import Observation
from ..world_models import Struct, static
from ..world_models.trees import bind, repeat, select, take
from .rollout import play_episode
from .trainer import Trainer, across_devices, schedule


class Players(NamedTuple):
    """Every environment, and what its player has in mind. The leading axis is the environment."""

    episode: Episode
    observation: Observation
    last_action: Array
    memory: Float[Array, "envs width"]


class Steps(NamedTuple):
    """Leading axes are (envs, steps)."""

    observation: Observation
    last_action: Array
    drawn: Array
    log_density: Float[Array, "envs steps"]
    value: Float[Array, "envs steps"]
    reward: Float[Array, "envs steps"]
    has_ended: Bool[Array, "envs steps"]


class Experience(NamedTuple):
    first_memory: Float[Array, "envs width"]
    steps: Steps
    advantages: Float[Array, "envs steps"]


class Progress(NamedTuple):
    parameters: Any
    optimiser: optax.OptState
    players: Players


def advantages_of(
    plan: PpoPlan, rewards: Array, values: Array, has_ended: Array, last_value: Array
) -> Float[Array, "steps envs"]:
    """Generalised advantage estimation (Schulman and others 2016), with time on the first axis."""

    def earlier(later: tuple[Array, Array], step: tuple[Array, ...]) -> tuple[Any, Array]:
        (later_value, later_advantage), (reward, value, has_ended) = later, step
        onward = later_value + plan.trace_decay * later_advantage
        advantage = reward + plan.discount * ~has_ended * onward - value
        return (value, advantage), advantage

    last = last_value, jnp.zeros_like(last_value)
    return jax.lax.scan(earlier, last, (rewards, values, has_ended), reverse=True)[1]


class _Ppo(Struct):
    task: Task
    definition: nnx.GraphDef = static()
    plan: PpoPlan = static()

    @property
    def optimiser(self) -> optax.GradientTransformation:
        plan = self.plan
        rate = schedule(plan.learning_rate, plan.rounds * plan.epochs * plan.minibatches, 1)
        return optax.chain(optax.clip_by_global_norm(0.5), optax.adam(rate, eps=1e-5))

    def fresh_players(self, key: PRNGKeyArray) -> Players:
        keys = across_devices(jax.random.split(key, self.plan.envs))
        blank = jnp.asarray(zero_action(self.task.action_space)), jnp.zeros(WIDTH, jnp.float32)
        return Players(*jax.vmap(begin, (None, 0))(self.task, keys), *repeat(blank, len(keys)))

    def usual_inputs(self, key: PRNGKeyArray) -> tuple[Array, Array]:
        """The centre and scale of each input, under random actions."""
        task, policy = self.task, Policy(self.task, None, RandomPlanner(0, self.task))

        def inputs(keys: PRNGKeyArray) -> tuple[Array, Array]:
            played = play_episode(task, policy, keys[0], keys[1], self.plan.steps)
            rows = jax.vmap(numbers_of, (None, 0, 0))(task, played.observations, played.actions)
            return rows, played.is_real[:, None]

        rows, is_real = jax.vmap(inputs)(jax.random.split(key, (self.plan.envs, 2)))
        return rows.mean((0, 1), where=is_real), jnp.maximum(rows.std((0, 1), where=is_real), 0.3)

    def gather(
        self, key: PRNGKeyArray, parameters: Any, players: Players, starts: Players
    ) -> tuple[Players, Experience]:
        """An episode that ends is followed by one of `starts`, as a reset may cost many steps."""
        task, plan, space = self.task, self.plan, self.task.action_space
        network: PolicyNetwork = nnx.merge(self.definition, parameters)

        def play(key: PRNGKeyArray, player: Players, start: Players) -> tuple[Players, Steps]:
            memory, choice, value = network.step(task, player.memory, *player[1:3])
            drawn = choice.draw(space, key)
            action = action_from(space, drawn)
            episode, (seen, reward, terminated, truncated) = advance(task, player.episode, action)
            # An episode that is merely cut short would have gone on to earn about its value.
            reward += plan.discount * truncated * network.step(task, memory, seen, action)[2]
            has_ended, log_density = terminated | truncated, choice.log_density(space, drawn)
            start = start._replace(episode=start.episode._replace(key=episode.key))
            after = select(has_ended, start, Players(episode, seen, action, memory))
            return after, Steps(*player[1:3], drawn, log_density, value, reward, has_ended)

        def step(players: Players, turn: Array) -> tuple[Players, Steps]:
            keys = jax.random.split(jax.random.fold_in(key, turn), plan.envs)
            dealt = take(starts, (jnp.arange(plan.envs) + turn) % plan.envs)
            return jax.vmap(play)(keys, players, dealt)

        after, steps = jax.lax.scan(step, across_devices(players), jnp.arange(plan.steps))
        last_value = jax.vmap(lambda one: network.step(task, one.memory, *one[1:3])[2])(after)
        advantages = advantages_of(plan, steps.reward, steps.value, steps.has_ended, last_value)
        by_env = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), (steps, advantages))
        return after, Experience(players.memory, *by_env)

    def learn(
        self, key: PRNGKeyArray, parameters: Any, optimiser: Any, experience: Experience, turn: int
    ) -> tuple[Any, optax.OptState, Float[Array, ""]]:
        epoch, index = divmod(turn, self.plan.minibatches)
        order = jax.random.permutation(jax.random.fold_in(key, epoch), self.plan.envs)
        batch = across_devices(take(experience, order.reshape(self.plan.minibatches, -1)[index]))
        loss, gradients = jax.value_and_grad(self._loss)(parameters, batch)
        updates, optimiser = self.optimiser.update(gradients, optimiser, parameters)
        return optax.apply_updates(parameters, updates), optimiser, loss

    def _loss(self, parameters: Any, batch: Experience) -> Float[Array, ""]:
        task, plan, space = self.task, self.plan, self.task.action_space
        network: PolicyNetwork = nnx.merge(self.definition, parameters)

        def judge(first_memory: Array, steps: Steps) -> tuple[Array, Array, Array]:
            def remember(memory: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
                memory = network.remember(memory, step[0])
                return memory * ~step[1], memory

            encoded = jax.vmap(lambda *seen: network.encode(task, *seen))(*steps[:2])
            inputs = network.from_input(encoded), steps.has_ended
            _, memories = jax.lax.scan(remember, first_memory, inputs)

            def judge_one(drawn: Array, *known: Any) -> tuple[Array, Array, Array]:
                choice, value = network.choose(task, *known)
                return choice.log_density(space, drawn), choice.entropy(space), value

            return jax.vmap(judge_one)(steps.drawn, memories, encoded, steps.observation)

        log_density, entropy, value = jax.vmap(judge)(batch.first_memory, batch.steps)
        ratio = jnp.exp(log_density - batch.steps.log_density)
        advantages = jax.nn.standardize(batch.advantages, None, epsilon=1e-8)  # type: ignore[arg-type]
        clipped = jnp.clip(ratio, 1 - plan.clip, 1 + plan.clip)
        gain = jnp.minimum(ratio * advantages, clipped * advantages)
        miss = value - (batch.steps.value + batch.advantages)
        return jnp.mean(0.5 * miss**2 - gain - plan.entropy_bonus * entropy)

    def mean_return(self, key: PRNGKeyArray, parameters: Any) -> Float[Array, ""]:
        task = self.task
        policy = Policy(task, None, LearntPolicy(0, task, nnx.merge(self.definition, parameters)))
        keys = across_devices(jax.random.split(key, (self.plan.held_out_episodes, 2)))
        steps = min(task.horizon, 1000)
        played = jax.vmap(lambda pair: play_episode(task, policy, pair[0], pair[1], steps))(keys)
        return played.rewards.sum(1).mean()


class PpoTrainer(Trainer):
    score_name = "held_out_return"

    def __init__(self, task: Task, plan: PpoPlan) -> None:
        definition, _ = nnx.split(nnx.eval_shape(lambda: PolicyNetwork(task, nnx.Rngs(0))))
        self._ppo = ppo = _Ppo(task, definition, plan)
        self.steps_a_round = plan.envs * plan.steps
        self._fresh_players, self._gather = bind(_Ppo.fresh_players, ppo), bind(_Ppo.gather, ppo)
        self._learn = bind(_Ppo.learn, ppo)
        self._last_scored: list[tuple[Any, float]] = []

    def begin(self, key: PRNGKeyArray) -> Progress:
        network_key, inputs_key, players_key = jax.random.split(key, 3)
        network = PolicyNetwork(self._ppo.task, nnx.Rngs(network_key))
        network.centre[...], network.scale[...] = bind(_Ppo.usual_inputs, self._ppo)(inputs_key)
        parameters = nnx.state(network)
        optimiser = self._ppo.optimiser.init(parameters)
        return Progress(parameters, optimiser, self._fresh_players(players_key))

    def round(self, key: PRNGKeyArray, progress: Progress) -> tuple[Progress, float]:
        starts_key, play_key, order_key = jax.random.split(key, 3)
        (parameters, optimiser, players), plan, loss = progress, self._ppo.plan, 0.0
        starts = self._fresh_players(starts_key)
        players, experience = self._gather(play_key, parameters, players, starts)
        for turn in range(plan.epochs * plan.minibatches):
            parameters, optimiser, loss = self._learn(
                order_key, parameters, optimiser, experience, turn
            )
        return Progress(parameters, optimiser, players), float(loss)

    def parameters(self, progress: Progress) -> Any:
        return progress.parameters

    def scores(self, key: PRNGKeyArray, latest: Any, best: Any) -> tuple[float, float]:
        """The held-out episodes never change, so the best so far keeps the score that it had."""
        mean_return = partial(bind(_Ppo.mean_return, self._ppo), key)
        known = [score for parameters, score in self._last_scored if parameters is best]
        scores = float(mean_return(latest)), known[0] if known else float(mean_return(best))
        self._last_scored = list(zip((latest, best), scores, strict=True))
        return scores

    def network(self, parameters: Any) -> nnx.Module:
        return nnx.merge(self._ppo.definition, parameters)
