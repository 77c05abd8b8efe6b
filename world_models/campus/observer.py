"""The generative model of `food-truck-observer`: a mind, and the walk that its plan leads to.

The student mostly takes the best action by the planner's values, with a softmax for the rest.
Conditioning on the walk inverts that (Baker, Jara-Ettinger, Saxe and Tenenbaum 2017).
"""

import math
from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..model import Evidence, FiniteModel
from ..queries import Categorical, Query
from ..trees import concatenate, repeat, select, static
from ..xla import unbatched
from .layout import EAT, OFFSETS, STAY, Campus, Cell
from .minds import Mind, Minds
from .planning import NEVER, Plan, Rules
from .trucks import Trucks, all_choices

NO_MOVE = EAT + 1
"""The reading before the first step. Any other is the action as it looked: a bump is a stay."""


class Given(NamedTuple):
    campus: Campus
    trucks: Trucks
    cell: Cell
    """Where the student stood before the step."""
    has_seen: Bool[Array, " spots"]
    """The spots that had certainly been seen by then."""
    bearings: Float[Array, "spots 4"]
    """`Campus.distances` after the step, and by how much it cut them. Only networks use these."""


class Walk(NamedTuple):
    """Entry 0 is the start, and entry t what the student was and did in step t."""

    minds: Mind
    cells: Int[Array, "steps 2"]
    """Before the step."""
    has_seen: Bool[Array, "steps spots"]
    moves: Int[Array, " steps"]


class MindModel(FiniteModel):
    minds: Minds
    rules: Rules
    rationality: float
    """The log-odds by which an action is preferred to one that is worth a step less."""
    change_rate: float = 0.0
    """The chance a step that the taste is drawn afresh."""
    hazy: tuple[int, ...] = static(default=())
    """The spots whose sight is neither 0 nor 1 from some cell."""
    plan: Plan | None = None
    """For the campus at hand. Readings need it: see `on`."""

    def on(self, campus: Campus) -> Self:
        return self.replace(plan=unbatched(type(self.minds).plan)(self.minds, campus, self.rules))

    @property
    def state_count(self) -> int:
        return math.prod(self._table_shape)

    def all_states(self, given: Given) -> Mind:
        doubts, options = self.minds.hunch_shape
        lists = (
            self.minds.all_tastes(),
            all_choices(options, doubts),
            all_choices(2, len(self.hazy)) > 0,
        )
        shape, parts = self._table_shape, []
        for axis, values in enumerate(lists):
            laid = jnp.expand_dims(values, [other for other in range(3) if other != axis])
            whole = jnp.broadcast_to(laid, (*shape, values.shape[1]))
            parts.append(whole.reshape(math.prod(shape), values.shape[1]))
        return Mind(*parts)

    def sample_prior(self, key: PRNGKeyArray, given: Given) -> Mind:
        taste_key, hunch_key = jax.random.split(key)
        hunches = jax.random.categorical(hunch_key, jnp.log(self.minds.hunch_chances(given.trucks)))
        taste, glimpses = self.minds.sample_taste(taste_key), jnp.zeros(len(self.hazy), bool)
        return Mind(taste, hunches.astype(jnp.int8), glimpses)

    def prior_log_density(self, state: Mind, given: Given) -> Float[Array, ""]:
        log_chances = jnp.log(self.minds.hunch_chances(given.trucks))
        of_hunches = sum(row[hunch] for row, hunch in zip(log_chances, state.hunches, strict=True))
        return jnp.where(
            state.glimpses.any(), -jnp.inf, of_hunches - math.log(self.minds.taste_count)
        )

    def sample_transition(self, key: PRNGKeyArray, state: Mind, given: Given) -> Mind:
        taste_key, luck_key = jax.random.split(key)
        luck = jax.random.uniform(luck_key, (1 + len(self.hazy),))
        taste = select(luck[0] < self.change_rate, self.minds.sample_taste(taste_key), state.taste)
        return Mind(taste, state.hunches, state.glimpses | (luck[1:] < self._haze(given)))

    def transition_log_density(self, state: Mind, parent: Mind, given: Given) -> Float[Array, ""]:
        is_same = (state.taste == parent.taste).all()
        of_taste = (1 - self.change_rate) * is_same + self.change_rate / self.minds.taste_count
        seeing = jnp.where(parent.glimpses, 1.0, self._haze(given))
        of_glimpses = jnp.where(state.glimpses, seeing, 1 - seeing).prod()
        return jnp.log(of_taste * of_glimpses * (state.hunches == parent.hunches).all())

    def predict(self, log_probs: Float[Array, " states"], given: Given) -> Float[Array, " states"]:
        """In logs throughout: a walk may come to favour a mind that it had all but ruled out."""
        table = log_probs.reshape(*self._table_shape[:2], *[2] * len(self.hazy))

        def with_changes(table: Array) -> Array:
            fresh = logsumexp(table, 0) + jnp.log(self.change_rate / len(table))
            return jnp.logaddexp(table + jnp.log1p(-self.change_rate), fresh)

        table = jax.lax.cond(self.change_rate > 0, with_changes, lambda table: table, table)
        for axis, chance in enumerate(self._haze(given), 2):
            unseen, seen = jnp.unstack(table, axis=axis)
            after = unseen + jnp.log1p(-chance), jnp.logaddexp(seen, unseen + jnp.log(chance))
            table = jnp.stack(after, axis)
        return table.ravel()

    def sample_reading(self, key: PRNGKeyArray, state: Mind, given: Given) -> Int[Array, ""]:
        logits, looks = self._choices(state, given)
        return looks[jax.random.categorical(key, logits)]

    def log_likelihood(self, state: Mind, evidence: Evidence) -> Float[Array, "*batch"]:
        logits, looks = self._choices(state, evidence.given)
        log_chance = _log_total(jnp.where(looks == evidence.reading, logits, NEVER)) - _log_total(
            logits
        )
        log_chance = jnp.where(log_chance > NEVER / 2, log_chance, -jnp.inf)
        return jnp.where(evidence.reading == NO_MOVE, 0.0, log_chance)

    def log_likelihoods(self, states: Mind, evidence: Evidence) -> Float[Array, " states"]:
        planned = self.on(evidence.given.campus) if self.plan is None else self
        return planned.log_likelihood(states, evidence)

    @property
    def queries(self) -> Mapping[str, Query]:
        kinds, (doubts, hunches) = self.minds.all_tastes().shape[1], self.minds.hunch_shape
        rumours = {
            f"rumour-{spot + 1}": Categorical(
                lambda mind, spot=spot: mind.hunches[None, ..., spot], hunches
            )
            for spot in range(doubts)
        }
        return {"favourite": Categorical(lambda mind: mind.favourite[None], kinds), **rumours}

    def sample_walk(self, key: PRNGKeyArray, start: Given, steps: int) -> Walk:
        """After eating, the student stays as it was, and each further move reads `EAT`."""
        mind_key, steps_key = jax.random.split(key)
        mind = self.sample_prior(mind_key, start)

        def walk(model: MindModel) -> Walk:
            return model._walk(steps_key, mind, start, steps)

        if self.plan is not None:
            return walk(self)
        return jax.lax.cond(
            self.change_rate > 0,
            lambda: walk(self.on(start.campus)),
            lambda: walk(self.replace(minds=self.minds.only(mind)).on(start.campus)),
        )

    def _walk(self, key: PRNGKeyArray, mind: Mind, start: Given, steps: int) -> Walk:
        def step(last: Walk, key: PRNGKeyArray) -> tuple[Walk, Walk]:
            change_key, move_key = jax.random.split(key)
            cell = last.cells + offset_of(last.moves)
            has_seen = last.has_seen | (start.campus.sight_at(cell) == 1)
            given = start._replace(cell=cell, has_seen=has_seen)
            mind = self.sample_transition(change_key, last.minds, given)
            walk = Walk(mind, cell, has_seen, self.sample_reading(move_key, mind, given))
            walk = select(last.moves == EAT, last, walk)
            return walk, walk

        first = Walk(mind, start.cell, start.has_seen, jnp.array(NO_MOVE, jnp.int32))
        _, rest = jax.lax.scan(step, first, jax.random.split(key, steps))
        return concatenate(repeat(first, 1), rest)

    def _choices(self, mind: Mind, given: Given) -> tuple[Array, Int[Array, "actions *batch"]]:
        """Each action's logit, and the move that it would look like."""
        assert self.plan is not None, "call `on` first"
        campus, cell = given.campus, given.cell
        has_seen = jnp.broadcast_to(given.has_seen, (*mind.taste.shape[:-1], len(given.trucks)))
        for index, spot in enumerate(self.hazy):
            has_seen = has_seen.at[..., spot].max(mind.glimpses[..., index])
        entry = self.minds.entry(mind, given.trucks, has_seen)
        actions = np.arange(len(OFFSETS), dtype=np.int32).reshape(-1, *[1] * entry.ndim)
        goes = (campus.next_cells(cell) != cell).any(1).reshape(actions.shape)
        eats = (actions == EAT) & (self.plan.meal(campus, self.rules, cell, entry) > NEVER)
        values = self.plan.action_values(campus, self.rules, cell, entry)
        return self.rationality * values, jnp.where(goes | eats, actions, STAY)

    def _haze(self, given: Given) -> Float[Array, " hazy"]:
        return given.campus.sight_at(given.cell)[np.array(self.hazy, int)]

    @property
    def _table_shape(self) -> tuple[int, int, int]:
        doubts, options = self.minds.hunch_shape
        return self.minds.taste_count, options**doubts, 2 ** len(self.hazy)


def offset_of(move: Int[Array, "*batch"]) -> Int[Array, "*batch 2"]:
    return jnp.asarray(OFFSETS)[jnp.minimum(move, EAT)]


def bearings_of(distances: Int[Array, "height width spots 2"], cell: Cell, move: Array) -> Array:
    before, after = (distances[at[1], at[0]] for at in (cell, cell + offset_of(move)))
    return jnp.concatenate([after, before - after], 1).astype(float)


def evidence_of(start: Given, moves: Int[Array, " steps"]) -> Evidence:
    """A whole walk's, with the steps on the first axis. The first move must be `NO_MOVE`."""
    cells = start.cell + jnp.cumsum(offset_of(moves), 0) - offset_of(moves)
    has_seen = start.has_seen | (jnp.cumsum(jax.vmap(start.campus.sight_at)(cells) == 1, 0) > 0)
    bearings = jax.vmap(bearings_of, (None, 0, 0))(start.campus.distances(), cells, moves)
    fixed = repeat(start, len(moves))
    return Evidence(fixed._replace(cell=cells, has_seen=has_seen, bearings=bearings), moves)


def given_at_start(campus: Campus, cell: Cell, trucks: Trucks, is_informed: Array | bool) -> Given:
    has_seen = is_informed | (campus.sight_at(cell) == 1)
    return Given(campus, trucks, cell, has_seen, jnp.zeros((len(trucks), 4)))


def _log_total(logits: Float[Array, "actions *batch"]) -> Float[Array, "*batch"]:
    # Written out, the six terms fuse into one pass over the batch, where reductions would not.
    peak = reduce(jnp.maximum, logits)
    return peak + jnp.log(sum(jnp.exp(logit - peak) for logit in logits))
