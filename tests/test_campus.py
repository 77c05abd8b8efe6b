"""The student's planner and the observer, against slow answers worked out by other means."""

from functools import cache
from itertools import product

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from beliefgym import InputError
from beliefgym.agents import make_agent
from beliefgym.agents.food_truck_observer.updater import make_reader, read_along
from beliefgym.envs import make_task
from beliefgym.envs.campus.maps import load_map
from beliefgym.world_models import FiniteModel, make_key
from beliefgym.world_models.campus.layout import EAT, NORTH, OFFSETS, WEST, Campus, view_from
from beliefgym.world_models.campus.observer import NO_MOVE, evidence_of, given_at_start
from beliefgym.world_models.campus.planning import Prospect, Rules, make_plan
from beliefgym.world_models.trees import take

SMALL = """
    ?..#?
    .#.#.
    .@...
"""
STUDENT, OBSERVER = "beliefgym/FoodTruck-v0", "beliefgym/FoodTruckObserver-v0"


def slow_values(campus, pays, beliefs, steps=14):
    """The value of each action by expectimax over the next `steps`, with `None` for unseen."""
    walls, spots = np.asarray(campus.walls), [tuple(spot) for spot in campus.spots.tolist()]
    sight = np.asarray(campus.sight)

    @cache
    def on_arrival(x, y, known, left):
        options = [
            list(enumerate(beliefs[spot]))
            if content is None and sight[spot, y, x]
            else [(content, 1)]
            for spot, content in enumerate(known)
        ]
        return sum(
            np.prod([chance for _, chance in seen])
            * max(actions(x, y, tuple(content for content, _ in seen), left))
            for seen in product(*options)
        )

    def actions(x, y, known, left=steps):
        meal = pays[known[spots.index((x, y))]] if (x, y) in spots else 0
        values = []
        for dx, dy in OFFSETS[:EAT].tolist():
            is_open = (
                0 <= x + dx < walls.shape[1]
                and 0 <= y + dy < walls.shape[0]
                and not walls[y + dy, x + dx]
            )
            values.append(
                on_arrival(x + dx * is_open, y + dy * is_open, known, left - 1) if left else -1e9
            )
        return [value - 1 for value in (*values, meal)]

    return actions


@pytest.fixture(scope="module")
def small():
    text_map = load_map(SMALL, 2)
    return Campus.of(jnp.asarray(text_map.walls), jnp.asarray(text_map.spots))


def test_buildings_block_the_view():
    walls = np.array([[0, 0, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0, 0]], bool)
    seen = [[1, 1, 1, 1, 0], [1, 1, 0, 0, 0], [1, 1, 1, 1, 0]]
    assert view_from(jnp.asarray(walls), jnp.array([0, 1])).astype(int).tolist() == seen
    diagonal = np.eye(6, dtype=bool)[::-1]
    assert (
        view_from(jnp.asarray(diagonal), jnp.array([0, 0])) == (np.indices((6, 6)).sum(0) < 5)
    ).all()


plan_of = jax.jit(make_plan)


@given(st.integers(0, 10**6))
def test_the_plan_equals_expectimax(small, seed):
    rng = np.random.default_rng(seed)
    pays, beliefs = np.append(rng.uniform(0, 25, 2), 0), rng.dirichlet([0.5] * 3, 2)
    plan = plan_of(small, [Prospect(pays[:, None], belief[None]) for belief in beliefs], Rules())
    slow = slow_values(small, pays, beliefs, steps=22)
    for known, entry in [((None, None), 15), ((1, None), 7), ((0, 2), 2)]:
        values = plan.action_values(small, Rules(), jnp.array([1, 0]), jnp.array(entry))
        np.testing.assert_allclose(values, slow(1, 0, known), atol=1e-3)


def test_the_observer_equals_bayes_rule_over_students_who_plan_by_expectimax(small):
    model = make_task("food-truck-observer", campus=SMALL, kinds=2).model
    trucks, moves = (0, 1), [1, 0, 2, 2, 2, 3, 2, 4, 4, EAT]
    by_rumour, joint = 0.3 * np.eye(3) + 0.7 / 3, {}
    for taste, rumours in product([(0, 1), (1, 0)], product(range(3), repeat=2)):
        slow = slow_values(small, [10 * taste[0], 10 * taste[1], 0], by_rumour[list(rumours)], 22)
        x, y, known = 1, 0, (None, None)
        joint[taste, rumours] = by_rumour[trucks, rumours].prod()
        for move in [*moves[:5], 0, *moves[6:]]:
            known = tuple(
                t if s else k for t, s, k in zip(trucks, small.sight[:, y, x], known, strict=True)
            )
            odds = np.exp(3.0 * np.array(slow(x, y, known)))
            looks = np.where(
                (small.next_cells(jnp.array([x, y])) != np.array([x, y])).any(1), range(6), 0
            )
            joint[taste, rumours] *= odds[np.append(looks[:EAT], EAT) == move].sum() / odds.sum()
            x, y = (OFFSETS[move] + (x, y)).tolist()
    total = sum(joint.values())

    start = given_at_start(small, jnp.array([1, 0]), jnp.array(trucks), False)
    evidence = evidence_of(start, jnp.array([NO_MOVE, *moves[:5], 0, *moves[6:]]))
    exact, sampled = (
        take(read_along(make_reader(model, n), make_key(0), evidence), -1) for n in (None, 20_000)
    )
    first_is_favourite = sum(p for (taste, _), p in joint.items() if taste[0]) / total
    beliefs = sum(p * by_rumour[list(rumours)] for (_, rumours), p in joint.items()) / total
    for found, within in ((exact, 1e-4), (sampled, 0.03)):
        assert found.favourite[0] == pytest.approx(first_is_favourite, abs=within)
        np.testing.assert_allclose(found.beliefs, beliefs, atol=within)


def test_the_quick_predictions_equal_the_sums_over_all_transitions(small):
    minds = make_task("food-truck-observer", campus=SMALL, kinds=2, change_rate=0.2).model
    hazy = small._replace(sight=0.3 + 0 * small.sight)
    start = given_at_start(hazy, jnp.array([1, 0]), jnp.array([0, 1]), False)
    trucks = make_task("food-truck", "move").model
    for model, known, count in ((minds.replace(hazy=(1,)), start, 36), (trucks, None, 125)):
        table = jnp.log(np.random.default_rng(0).dirichlet(np.ones(count)))
        both = jax.jit(lambda m, *a: (m.predict(*a), FiniteModel.predict(m, *a)))(
            model, table, known
        )
        np.testing.assert_allclose(*both, atol=1e-4)


def test_a_student_looks_round_the_building_only_when_that_is_worth_the_walk():
    env = gym.make(STUDENT, campus="classic")
    observation, _ = env.reset(seed=0)

    def first_moves(rumour):
        agent, moves = make_agent("bayes", env, 0), []
        known = {
            "taste": np.float32([0.5, 0, 1]),
            "rumours": np.int32([rumour, 0]),
            "in_view": np.int32([4, 0]),
        }
        for position in ([1, 1], [0, 1]):
            moves.append(agent.act(observation | known | {"position": np.int32(position)}))
        return moves

    assert first_moves(rumour=2) == [WEST, NORTH]
    assert first_moves(rumour=1)[1] != NORTH


def returns(world, agent_name, episodes, **options):
    env = gym.make(world, **options)
    agent, totals = make_agent(agent_name, env), np.zeros(episodes)
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        agent.reset(seed)
        endings = ()
        while not any(endings):
            observation, reward, *endings, _ = env.step(agent.act(observation))
            totals[seed] += reward
    return totals


@pytest.mark.slow
@pytest.mark.parametrize("world", [STUDENT, OBSERVER])
def test_a_belief_beats_a_best_guess(world):
    gains = returns(world, "bayes", 400) - returns(world, "point", 400)
    assert gains.mean() > 2 * gains.std() / 20


@pytest.mark.slow
def test_the_observers_chances_are_as_often_right_as_they_say():
    env = gym.make(OBSERVER)
    agent, said, was = make_agent("bayes", env), [], []
    for seed in range(300):
        observation, _ = env.reset(seed=seed)
        agent.reset(seed)
        while (action := agent.act(observation)) is not None and observation["move"] != EAT:
            observation, *_ = env.step(action)
        minds, log_weights = jax.device_get(agent.belief.belief)
        said += np.bincount(minds.favourite, np.exp(log_weights)).tolist()
        was += (np.arange(4) == env.unwrapped.hidden_state.favourite).tolist()
    said, was = np.array(said), np.array(was)
    for is_in in (said < 0.1, (said >= 0.1) & (said < 0.4), said >= 0.4):
        assert was[is_in].mean() == pytest.approx(said[is_in].mean(), abs=0.06)


def test_every_generated_campus_is_connected_and_hides_a_spot():
    grounds = make_task("food-truck-observer").grounds
    sample = jax.jit(lambda grounds: jax.vmap(grounds.sample)(make_key(np.arange(100))))
    for size in (12, 16):
        campuses, starts, _ = jax.device_get(sample(grounds.replace(size=size)))
        for walls, spots, start in zip(campuses.walls, campuses.spots, starts, strict=True):
            assert ndimage.label(~walls)[1] == 1
            assert (~walls).any(0).sum() == size
            cells = np.vstack([spots, start])
            assert len(np.unique(cells, axis=0)) == 4
            assert not walls[cells[:, 1], cells[:, 0]].any()
        assert (campuses.sight[range(100), :, starts[:, 1], starts[:, 0]].sum(1) < 3).all()


def test_a_map_reads_alike_however_it_is_saved(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbf\r\n k . #\r\n\r\n @ . _ \r\n")
    for source in (tmp_path / "a.txt", "K.#\n@._"):
        walls, spots, trucks, start, kinds = load_map(source, None)
        assert walls.tolist() == [[False] * 3, [False, False, True]]
        assert (spots.tolist(), trucks.tolist(), start.tolist(), kinds) == (
            [[0, 1], [2, 0]],
            [0, 3],
            [0, 0],
            3,
        )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"campus": "K.\n@"}, "Row 2 of the map has 1 cells"),
        ({"campus": "K.\n@*"}, r"Row 2 of the map has '\*'"),
        ({"campus": "K.\n.."}, "one start"),
        ({"campus": "K#\n#@"}, r"\[0, 1\] cannot be reached"),
        ({"campus": "..\n.@"}, "from 1 to 5 spots"),
        ({"campus": "M.\n.@", "kinds": 2}, "has 'M'"),
        ({"campus": "nowhere"}, "no file"),
        ({"campus": "classic", "spots": 2}, "its own size and spots"),
        ({"size": 64, "spots": 5}, "the limit is"),
        ({"size": 20, "shift": "larger-campus"}, "larger-campus needs"),
    ],
)
def test_a_bad_campus_is_refused_by_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        make_task("food-truck-observer", **options)
