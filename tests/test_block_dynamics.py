"""Boxes in motion, against closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from block_scenes import SLOTS, after, batch, cube, quaternion, scene
from scipy.spatial.transform import Rotation

from beliefgym import InputError
from beliefgym.world_models import blocks
from beliefgym.world_models.blocks import Outcome, floor, join, make_boxes
from beliefgym.world_models.blocks.batches import narrowest_gaps
from beliefgym.world_models.trees import take

G = 9.81


def moving(boxes, velocity=(0, 0, 0), spin=(0, 0, 0)):
    return boxes.replace(velocities=jnp.array([velocity], float), spins=jnp.array([spin], float))


@pytest.mark.slow
def test_free_flight_is_a_parabola_that_keeps_its_angular_momentum():
    half, spin = np.array([0.3, 0.15, 0.05]), np.array([1.0, 3.0, 0.5])
    end = after(scene(moving(make_boxes(half, [0, 0, 9]), (1, 0, 2), spin), floor()), 1.0)
    np.testing.assert_allclose(end.positions[0], [1, 0, 11 - G / 2], atol=0.01)
    inertia = (half**2).sum() - half**2
    turn = Rotation.from_quat(end.quaternions[0], scalar_first=True)
    momentum = turn.apply(inertia * turn.inv().apply(end.spins[0]))
    np.testing.assert_allclose(momentum, inertia * spin, atol=0.01)


@pytest.mark.parametrize("friction", [0.2, 0.5])
def test_a_sliding_block_stops_where_coulomb_says(friction):
    slab = moving(make_boxes([0.2, 0.2, 0.1], [0, 0, 0.1], friction=friction), (1.2, 1.6, 0))
    end = after(scene(slab, floor(friction)))
    np.testing.assert_allclose(
        end.positions[0, :2], np.array([0.6, 0.8]) * 2 / (friction * G), rtol=0.03
    )


@pytest.mark.slow
def test_a_block_holds_on_a_slope_below_the_angle_of_friction_and_slides_above_it():
    slab = scene(make_boxes([0.2, 0.2, 0.1], [0, 0, 0.1], friction=0.5), floor(0.5))
    assert abs(after(slab, 10.0, slope=(0.48, 0)).positions[0, 0]) < 1e-3
    assert after(slab, slope=(0.6, 0)).positions[0, 0] == pytest.approx(0.1 * G * 2, rel=0.05)


def test_a_pillar_tips_past_its_critical_angle_and_not_before():
    def leaning(angle):
        turn = Rotation.from_euler("y", angle)
        centre = turn.apply([-0.1, 0, 0.3])
        return scene(make_boxes([0.1, 0.1, 0.3], centre, quaternion(turn)), floor())

    critical = np.arctan(1 / 3)
    heights = [after(leaning(critical + more), 6.0).positions[0, 2] for more in (-0.02, 0.02)]
    np.testing.assert_allclose(heights, [0.3, 0.1], atol=0.003)


def test_a_dropped_block_hardly_bounces_or_sinks():
    start = batch(scene(cube(z=2.0), floor()))
    heights = [blocks.simulate(start, t).positions[0, 0, 2] for t in np.arange(0.66, 1.2, 0.03)]
    assert 0.095 < min(heights) < max(heights) < 0.12
    assert heights[-1] == pytest.approx(0.1, abs=0.001)


def test_a_collision_keeps_momentum():
    light, heavy = moving(cube(-0.5, masses=1, friction=0), (3, 0, 0)), cube(masses=5, friction=0)
    end = after(scene(light, heavy, floor(0)), 1.0)
    assert end.velocities[:2, 0] @ [1, 5] == pytest.approx(3, rel=0.01)
    assert 0 <= end.velocities[1, 0] - end.velocities[0, 0] < 0.3 * 3


def test_a_block_slides_off_a_table_unless_a_fence_stops_it():
    slider, top = moving(cube(friction=0.1), (2, 0, 0)), blocks.table(0.5, 0.5, 0.1)
    assert after(scene(slider, top, floor(top=-1))).positions[0, 2] == pytest.approx(
        -0.9, abs=0.002
    )
    fenced = after(scene(slider, top, blocks.fence((0.45, -0.5), (0.45, 0.5), 0.3), floor(top=-1)))
    assert 0 < fenced.positions[0, 0] < 0.33


def test_a_push_gives_its_impulse_when_it_is_due():
    start = scene(cube(friction=0), floor(0))
    push = {"pushes": (5, 0, 0), "torques": (0, 0, 0.01), "start": 0.333, "duration": 0.107}
    assert after(start, 0.3, **push).velocities[0, 0] == pytest.approx(0, abs=1e-5)
    end = after(start, 1.0, **push)
    np.testing.assert_allclose([end.velocities[0, 0], end.spins[0, 2]], [0.535, 0.1605], rtol=0.01)


def tumble(rng):
    """Ten boxes of any size, mass and attitude, thrown at each other above the floor."""
    places = np.indices((2, 1, 5)).reshape(3, -1).T * [0.9, 0, 0.9] + [0, 0, 0.5]
    boxes = make_boxes(
        rng.uniform(0.05, 0.25, (10, 3)), places, rng.normal(size=(10, 4)), rng.uniform(2, 40, 10)
    )
    velocities = rng.normal(size=(10, 3)) - 2 * (places - [0.45, 0, 0]) * [1, 0, 0]
    return scene(boxes.replace(velocities=velocities, spins=3 * rng.normal(size=(10, 3))), floor())


@pytest.mark.slow
def test_energy_never_grows_and_a_tumble_comes_to_rest_without_overlap():
    rng = np.random.default_rng(0)
    scenes = jax.tree.map(np.float32, batch(*(tumble(rng) for _ in range(32))))
    times = np.arange(1, 101) * 0.05
    films = jax.jit(jax.vmap(lambda boxes: blocks.film(blocks.release(boxes, 56), times)))(scenes)
    energies = np.asarray(jax.vmap(jax.vmap(blocks.energy))(films))
    first = np.asarray(jax.vmap(blocks.energy)(scenes))[:, None]
    assert (energies < first).all()
    assert ((energies - np.minimum.accumulate(energies, 1)) / first).max() < 5e-4
    last = jax.tree.map(lambda leaf: leaf[:, -1], films)
    assert np.median(np.abs(last.velocities).max((1, 2))) < 0.01
    assert narrowest_gaps(last)[0].min() > -0.004


def jenga(scale=1.0):
    layer, slot = np.divmod(np.arange(54), 3)
    across, is_turned = (slot - 1) * 0.255, layer % 2
    places = np.stack([is_turned * across, (1 - is_turned) * across, 0.075 + 0.15 * layer], 1)
    turns = quaternion(Rotation.from_euler("z", is_turned[:, None] * np.pi / 2))
    halves = scale * np.array([0.375, 0.12, 0.075])
    return join(make_boxes(halves, scale * places, turns, friction=0.5), floor(0.5))


@pytest.mark.slow
def test_a_neat_tower_of_54_stands_for_30_seconds_at_any_scale():
    scenes = batch(jenga(), jenga(0.1))
    shifts = Outcome(scenes, blocks.simulate(scenes, 30.0)).shifts
    assert (np.abs(shifts).max((1, 2)) < [1e-3, 1e-4]).all()
    assert blocks.stand(scenes).all()


@pytest.mark.slow
def test_too_few_slots_give_no_answer_and_a_batch_finds_more():
    places = np.indices((5, 2, 1)).reshape(3, -1).T * [0.1, 0.5, 0] + [0, 0, 0.1]
    planks = make_boxes([0.049, 0.249, 0.1], places)
    crowded = batch(scene(planks, floor()))
    motion = blocks.run(blocks.release(take(crowded, 0), slots=24), 0.1)
    assert motion.overflowed
    assert np.isnan(motion.boxes.positions).all()
    np.testing.assert_allclose(blocks.simulate(crowded).positions, crowded.positions, atol=1e-3)


def test_impossible_scenes_and_forces_are_refused_by_name():
    sound = scene(cube(), floor())
    for call, words in (
        (
            lambda: blocks.imagine(scene(cube(np.nan), floor())),
            "box 0 cannot have .*nan.* in positions",
        ),
        (lambda: blocks.stand(scene(floor(), cube(masses=-1))), "box 1 cannot have -1.0 in masses"),
        (lambda: blocks.simulate(sound, np.nan), "duration"),
        (lambda: after(sound, pushes=np.ones((5, 3))), "pushes has shape"),
        (lambda: after(scene(cube(masses=1e-6), cube(z=0.3, masses=1e6), floor())), "too uneven"),
    ):
        with pytest.raises(InputError, match=words):
            call()
    assert blocks.simulate(take(batch(sound), slice(0))).positions.shape == (0, SLOTS, 3)


def test_a_scenes_result_does_not_depend_on_its_batch():
    rng = np.random.default_rng(1)
    scenes = jax.tree.map(np.float32, batch(*(tumble(rng) for _ in range(3))))
    alone = blocks.simulate(take(scenes, slice(1, 2)), 0.5)
    np.testing.assert_array_equal(blocks.simulate(scenes, 0.5).positions[1], alone.positions[0])
