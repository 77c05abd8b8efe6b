"""The generative model of `fetch`: an order, two events, and a detector's view of them.

An order reads "the THING that the AGENT VERBed near the PLACE", or "to" or "from" it. "Near" may
tell where the thing was or where the agent was. One event is imagined for the reading that was
meant. The other fits the other reading, or differs in its verb or its path.
"""

from collections.abc import Callable, Mapping
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ..model import Evidence, WorldModel
from ..queries import Categorical, Continuous
from ..queries import Query as Question
from ..trees import select, take
from .detections import Clip, Detections, Detector, candidates_of
from .grammar import PAST
from .imagining import FRAMES, imagine
from .meanings import Atom, Meaning, Query, query_of
from .tracker import endings
from .words import COLOURS, ENGLISH, KINDS, SUITS

VERBS, LINKS = tuple(PAST), ("near", "to", "from")
APPROACH, LEAVE, PICK_UP, PUT_DOWN, CARRY, CHASE = range(6)
NEAR, TO, FROM = range(3)
HALF_WIDTH, MOST_BYSTANDERS = 8.0, 6
UNTOLD = 2
"""The answer before any asking. Reading 0 has the thing near the place, and 1 the agent."""

_DEEDS = np.array([(verb, NEAR) for verb in range(6)] + [(CARRY, TO), (CARRY, FROM)], np.int32)
_DEED_SHARES = np.array([0.45, 0.08, 0.08, 0.08, 0.0, 0.11, 0.1, 0.1])
_RIVAL_DEEDS = np.array([1, 0, 3, 2, 2, 0, 7, 6])
_AMBIGUOUS_SHARE = 0.75
"""Of the scenes of approaching. In the others the agent and the thing start together, or nearly."""
_DOUBT, _PLACE_SPREAD = 3.0, 0.04
_SPAN = 4.5
"""How far from the thing's last place the rest of its event can be."""


class Order(NamedTuple):
    thing: Int[Array, ""]
    agent: Int[Array, ""]
    verb: Int[Array, ""]
    link: Int[Array, ""]
    place: Int[Array, ""]

    def __str__(self) -> str:
        thing, agent, place = (KINDS[kind] for kind in (self.thing, self.agent, self.place))
        return (
            f"the {thing} that the {agent} {PAST[VERBS[self.verb]]} {LINKS[self.link]} the {place}"
        )


class Given(NamedTuple):
    order: Order
    answer: Int[Array, ""]


class Wish(NamedTuple):
    reading: Int[Array, "*batch"]
    place: Float[Array, "*batch"]
    """Where the thing that is wanted is, at the end."""


Performer = Callable[[PRNGKeyArray, Order, Int[Array, ""]], Float[Array, "frames 3 2"]]
"""From an order and a reading to the tracks of the thing, the agent and the place."""


def _every_query() -> Query:
    """By verb, link and reading. With "near", the verb's own event stands in for the path."""

    def one(verb: str, link: str, reading: int) -> Query:
        deed, linked = Atom(verb, (1, 0)), Atom(link, (1 if link != "near" else reading, 2))
        query = query_of(
            Meaning((deed, deed, linked) if link == "near" else (deed, linked)), ENGLISH
        )
        return query._replace(turns=np.zeros(2, np.int32))

    return jax.tree.map(
        lambda *each: np.stack(each), *(one(*c) for c in product(VERBS, LINKS, range(2)))
    )


_QUERIES = _every_query()


def query_for(order: Order, reading: Int[Array, ""]) -> Query:
    query = take(jax.device_put(_QUERIES), (order.verb * len(LINKS) + order.link) * 2 + reading)
    nouns = jnp.stack([order.thing, order.agent, order.place])
    labels = jnp.asarray(SUITS, float)[nouns]
    return query._replace(labels=jnp.stack([labels, jnp.ones_like(labels)], 1))


def imagined(
    key: PRNGKeyArray, order: Order, reading: Int[Array, ""]
) -> Float[Array, "frames 3 2"]:
    return imagine(key, query_for(order, reading)).clip.places


def is_held_out(order: Order) -> Bool[Array, ""]:
    """A quarter of the combinations of thing, agent and verb."""
    return (order.thing + 2 * order.agent + order.verb) % 4 == 0


class FetchModel(WorldModel):
    detector: Detector
    bystanders: int
    """Things that take no part, half of them of the kind that is wanted."""
    novel_share: float = 0.0
    """Of the orders, those that are held out."""

    def sample_order(self, key: PRNGKeyArray) -> tuple[Order, Int[Array, ""]]:
        """And its index in `_DEEDS`."""
        deed_key, noun_key, novel_key = jax.random.split(key, 3)
        deed = jax.random.choice(deed_key, len(_DEEDS), p=_DEED_SHARES).astype(jnp.int32)
        things, agents, places = jnp.array(
            list(product(range(3, 6), range(3), range(6, 8))), jnp.int32
        ).T
        verb, link = (jnp.full_like(things, part) for part in jnp.asarray(_DEEDS)[deed])
        orders = Order(things, agents, verb, link, places)
        is_fit = is_held_out(orders) == jax.random.bernoulli(novel_key, self.novel_share)
        return take(orders, jax.random.categorical(noun_key, jnp.where(is_fit, 0.0, -1e9))), deed

    def sample_scene(
        self, key: PRNGKeyArray, perform: Performer = imagined
    ) -> tuple[Order, Wish, Clip]:
        order_key, luck_key, act_key, colour_key, kind_key, spot_key = jax.random.split(key, 6)
        order, deed = self.sample_order(order_key)
        for_reading, for_rival, for_side, *shifts = jax.random.uniform(luck_key, (5,))
        reading = (for_reading < 0.5).astype(jnp.int32)
        verb, link = jnp.asarray(_DEEDS)[jnp.asarray(_RIVAL_DEEDS)[deed]]
        is_ambiguous = (order.verb == APPROACH) & (for_rival < _AMBIGUOUS_SHARE)
        rival = select(is_ambiguous, order, order._replace(verb=verb, link=link))
        both = jax.tree.map(lambda *each: jnp.stack(each), (order, reading), (rival, 1 - reading))
        events = jax.vmap(perform)(jax.random.split(act_key), *both)

        xs, sides = events[..., 0], jnp.where(for_side < 0.5, 1, -1) * np.array([-1, 1])
        moves = 3.8 * sides + jnp.array(shifts) - 0.5 - (xs.min((1, 2)) + xs.max((1, 2))) / 2
        events = events.at[..., 0].add(moves[:, None, None])
        spots = jax.random.uniform(spot_key, (1, MOST_BYSTANDERS), minval=-7.5, maxval=7.5)
        idle = jnp.broadcast_to(jnp.stack([spots, 0 * spots], -1), (FRAMES, MOST_BYSTANDERS, 2))
        places = jnp.concatenate([*events, idle], 1).clip(-HALF_WIDTH, HALF_WIDTH)
        others = jax.random.randint(kind_key, (MOST_BYSTANDERS,), 0, len(KINDS), jnp.int32)
        others = jnp.where(np.arange(MOST_BYSTANDERS) % 2 == 0, order.thing, others)
        kinds = jnp.append(jnp.tile(jnp.stack([order.thing, order.agent, order.place]), 2), others)
        colours = jax.random.randint(colour_key, kinds.shape, 0, len(COLOURS), jnp.int32)
        clip = Clip(places, kinds, colours, jnp.arange(len(kinds)) < 6 + self.bystanders)
        return order, Wish(reading, places[-1, 0, 0]), clip

    def wishes(
        self, order: Order, detections: Detections, choices: int, hints: Float[Array, "2"] | None
    ) -> tuple[Wish, Float[Array, " wishes"]]:
        """Each reading with each thing that it could name, and the log-chance that it is true.

        A speaker says any true reading as readily as another, however long the event took. With a
        hint for each reading, only the part of the scene round that place is searched.
        """
        every = candidates_of(detections)

        def search(reading: Array) -> tuple[Array, Array]:
            is_far = hints is not None and jnp.abs(every.places[..., 0] - hints[reading]) > _SPAN
            candidates = every._replace(scores=every.scores - 20.0 * is_far)
            return endings(query_for(order, reading), candidates, 0, choices)

        places, scores = jax.lax.map(search, jnp.arange(2))
        of_readings = jax.nn.log_sigmoid(scores.max(1, keepdims=True) / _DOUBT)
        log_chances = of_readings + jax.nn.log_softmax(scores / _DOUBT)
        readings = jnp.repeat(jnp.arange(2, dtype=jnp.int32), choices)
        return Wish(readings, places[..., 0].ravel()), log_chances.ravel()

    def blurred(self, key: PRNGKeyArray, wishes: Wish) -> Wish:
        """By the error in a detection's place."""
        return wishes._replace(
            place=wishes.place + _PLACE_SPREAD * jax.random.normal(key, wishes.place.shape)
        )

    def log_answer(self, wishes: Wish, evidence: Evidence) -> Float[Array, "*batch"]:
        answer = evidence.given.answer
        return jnp.where((answer == UNTOLD) | (answer == wishes.reading), 0.0, -1e4)

    @property
    def queries(self) -> Mapping[str, Question]:
        return {
            "place": Continuous(lambda wish: wish.place[None], (0.15,), 2 * HALF_WIDTH),
            "reading": Categorical(lambda wish: wish.reading[None], 2),
        }
