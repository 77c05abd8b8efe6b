"""The block physics and the ray caster, against closed forms and independent code."""

import gzip
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection
from scipy.spatial.transform import Rotation

from beliefgym import InputError
from beliefgym.world_models import blocks
from beliefgym.world_models.blocks import Forces, Outcome, floor, join, make_boxes
from beliefgym.world_models.blocks.batches import narrowest_gaps, part
from beliefgym.world_models.blocks.contacts import find_patches, separation
from beliefgym.world_models.blocks.pairs import find_pairs
from beliefgym.world_models.trees import take

G = 9.81
SLOTS = 11
"""Every scene is padded to this many boxes, so that the engine is compiled once."""
seeds = st.integers(0, 2**32 - 1)


def scene(*parts):
    boxes = join(*parts)
    nobody = make_boxes(1.0, np.zeros((SLOTS - len(boxes.masses), 3)), masses=0.0)
    return jax.device_get(join(boxes, nobody))


def batch(*scenes):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *scenes)


def after(boxes, seconds=2.0, **forces):
    return blocks.simulate(boxes, seconds, Forces(**forces))


def cube(x=0.0, z=0.1, **rest):
    return make_boxes(0.1, [x, 0, z], **rest)


def moving(boxes, velocity=(0, 0, 0), spin=(0, 0, 0)):
    return boxes.replace(velocities=jnp.array([velocity], float), spins=jnp.array([spin], float))


def quaternion(rotation):
    return rotation.as_quat(scalar_first=True)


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


def random_pair(rng):
    halves, turns = rng.uniform(0.1, 0.5, (2, 3)), rng.normal(size=(2, 4))
    return make_boxes(halves, rng.normal(0, 0.3, (2, 3)), turns)


def halfspaces(boxes):
    """Rows (normal, offset), each at most zero inside."""
    axes = Rotation.from_quat(boxes.quaternions, scalar_first=True).as_matrix().transpose(0, 2, 1)
    normals = np.concatenate([axes, -axes], 1)
    offsets = -np.einsum("bfk,bk->bf", normals, boxes.positions) - np.tile(boxes.half_sizes, 2)
    return np.concatenate([normals, offsets[..., None]], -1)


def deepest_point(planes):
    """The centre and radius of the largest ball inside them all. Negative if there is none."""
    walls = np.c_[planes[:, :-1], np.ones(len(planes))]
    found = linprog(-np.eye(planes.shape[1])[-1], walls, -planes[:, -1], bounds=(None, None)).x
    return found[:-1], found[-1]


def sides(boxes):
    return [jax.tree.map(lambda leaf, k=k: leaf[..., k : k + 1], boxes.solids) for k in (0, 1)]


separate = jax.jit(lambda boxes: separation(*sides(boxes)))
patch = jax.jit(lambda boxes: find_patches(*sides(boxes)))


@given(seeds)
def test_separation_agrees_with_a_linear_program(seed):
    boxes = random_pair(np.random.default_rng(seed))
    gap, direction = (np.squeeze(part) for part in separate(boxes))
    room = deepest_point(halfspaces(boxes).reshape(-1, 4))[1]
    assert (gap < 0) == (room > 0) or abs(gap) < 1e-3
    parted = boxes.replace(positions=boxes.positions.at[0].add((2e-3 - gap) * direction))
    assert deepest_point(halfspaces(parted).reshape(-1, 4))[1] < 0


@given(seeds, st.booleans())
def test_a_patch_is_the_whole_of_the_shared_face_whichever_way_up_the_boxes_are(seed, is_aligned):
    rng = np.random.default_rng(seed)
    halves, yaws = rng.uniform(0.15, 0.3, (2, 3)), rng.uniform(0, 7, (2, 1))
    offset = rng.uniform(-0.12, 0.12, 2)
    if is_aligned:
        halves[1], yaws[1], offset = halves[0], yaws[0], 0 * offset
    relabelled = Rotation.create_group("O")[rng.integers(24, size=2)]
    boxes = make_boxes(
        np.abs(relabelled.inv().apply(halves)),
        [[*offset, halves[0, 2]], [0, 0, -halves[1, 2]]],
        quaternion(Rotation.from_euler("z", yaws) * relabelled),
    )
    frame, origin, points, gaps, weights = (part[..., 0] for part in jax.device_get(patch(boxes)))
    corners = (origin + points.T @ frame)[weights > 0]

    walls = halfspaces(boxes).reshape(-1, 4)
    walls = walls[np.abs(walls[:, 2]) < 0.5][:, [0, 1, 3]]
    shared = HalfspaceIntersection(walls, deepest_point(walls)[0]).intersections
    assert ConvexHull(corners[:, :2]).volume == pytest.approx(ConvexHull(shared).volume, rel=2e-3)
    np.testing.assert_allclose([*corners[:, 2], *gaps[weights > 0]], 0, atol=1e-5)
    np.testing.assert_allclose(frame[2], [0, 0, 1], atol=1e-5)


@given(seeds)
def test_every_pair_that_overlaps_gets_one_slot(seed):
    rng = np.random.default_rng(seed)
    boxes = make_boxes(0.2, rng.uniform(0, 1.5, (40, 3)))
    pairs = nearby(boxes)
    touch = (np.abs(boxes.positions - boxes.positions[:, None]) < 0.4).all(-1)
    assert not pairs.overflowed
    found = np.stack([pairs.first, pairs.second], 1)[pairs.is_used]
    np.testing.assert_array_equal(found, np.argwhere(np.triu(touch, 1)))


nearby = jax.jit(lambda boxes: find_pairs(boxes, boxes.solids, 0.0, 0.0, 200))


def staircase(overhang, masses=1.0):
    """Five planks, each out from the one below by `overhang` times the harmonic series' limit."""
    steps = np.r_[0, np.cumsum(overhang * 0.3 / np.arange(4, 0, -1))]
    places = np.stack([steps, 0 * steps, 0.05 + 0.1 * np.arange(5)], 1)
    turn = Rotation.from_euler("z", 0.7)
    return scene(
        make_boxes([0.3, 0.1, 0.05], turn.apply(places), quaternion(turn), masses), floor()
    )


@pytest.mark.slow
def test_statics_and_dynamics_find_the_limit_of_a_staircase():
    weighted = staircase(0.9, [1, 1, 1, 1, 3])
    scenes = batch(staircase(0.97), staircase(1.03), weighted, scene(cube(z=0.11), floor()))
    assert blocks.stand(scenes).tolist() == [True, False, False, False]
    outcome = Outcome(scenes, blocks.simulate(scenes))
    assert outcome.fell.tolist() == [False, True, True, False]
    assert blocks.fall_direction(outcome) == pytest.approx(0.7, abs=0.1)


@pytest.mark.slow
def test_statics_does_not_overlook_a_pebble_and_proves_nothing_of_a_tilted_block():
    boulder = make_boxes(0.5, [0, 0, 0.5])
    pebbles = [make_boxes(0.02, [x, 0, 1.02]) for x in (0.495, 0.505)]
    tilted = cube(z=0.1 * 2**0.5, quaternions=quaternion(Rotation.from_euler("y", np.pi / 4)))
    scenes = batch(*(scene(boulder, pebble, floor()) for pebble in pebbles), scene(tilted, floor()))
    assert blocks.stand(scenes).tolist() == [True, False, False]


def test_many_static_tests_at_once_do_not_wait_on_each_other():
    many = take(batch(staircase(0.97), staircase(1.03)), np.arange(6000) % 2)
    assert blocks.stand(many).tolist() == [True, False] * 3000


def test_overlapping_blocks_are_slid_apart_and_the_floor_stays():
    parted = part(batch(scene(cube(0.0), cube(0.15), cube(0.31), floor())))
    np.testing.assert_allclose(np.diff(parted.positions[0, :3, 0]), 0.2, atol=1e-3)
    np.testing.assert_allclose(parted.positions[0, :4, 2], [0.1, 0.1, 0.1, -0.5], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["towers", "jenga"])
def test_verdicts_agree_with_mujoco(data, name):
    from beliefgym.envs.blocks.scenes import as_boxes, read_scenes

    path = data / "towers-mujoco" / f"{name}.jsonl.gz"
    with gzip.open(path, "rt") as file:
        labels = [json.loads(line) for line in file]
    fell, marginal, balanced = (
        np.array([label[key] for label in labels])
        for key in ("fell", "marginal", "static_equilibrium")
    )
    scenes = as_boxes(read_scenes(path))
    assert np.mean(blocks.stand(scenes) == balanced) > 0.99
    assert np.mean(Outcome(scenes, blocks.simulate(scenes)).fell == fell, where=~marginal) > 0.98


draw = jax.jit(blocks.render)


@given(seeds)
def test_depths_and_faces_agree_with_rays_cut_against_half_spaces(seed):
    rng = np.random.default_rng(seed)
    boxes = make_boxes(
        rng.uniform(0.1, 0.8, (8, 3)), rng.normal(0, 1.5, (8, 3)), rng.normal(size=(8, 4))
    )
    boxes = boxes.without(np.arange(8) == 3)
    camera = blocks.orbit_camera(
        (0.0, 0.0, 0.0), rng.uniform(0.5, 5), *rng.uniform(-1.5, 1.5, 2), 1.2, 40, 24
    )
    picture = draw(camera, boxes, rng.uniform(size=(8, 3)))

    rows, columns = np.indices((24, 40))
    rays = np.stack([columns - 19.5, rows - 11.5, 0 * rows + 12 / np.tan(0.6)], -1) @ np.asarray(
        camera.axes
    )
    planes = halfspaces(boxes)
    rates = np.einsum("rck,bfk->rcbf", rays / (12 / np.tan(0.6)), planes[..., :3])
    times = -(planes[..., :3] @ np.asarray(camera.position) + planes[..., 3]) / rates
    enter, leave = (
        np.where(rates < 0, times, -np.inf).max(-1),
        np.where(rates > 0, times, np.inf).min(-1),
    )
    depths = np.where((enter > 0) & (enter < leave) & np.asarray(boxes.is_present), enter, np.inf)
    nearest = np.where(np.isfinite(depths.min(-1)), depths.argmin(-1), -1)
    assert np.mean(np.isclose(picture.depths, depths.min(-1), rtol=1e-4)) > 0.995
    assert np.mean(picture.faces // 3 == nearest) > 0.995


def test_a_face_is_lit_by_the_cosine_law_and_points_project_where_they_are_drawn():
    camera = blocks.orbit_camera((0.0, 0.0, 0.0), 5.0, 0.0, 0.0, 0.5, 33, 33)
    light = blocks.Light((0.0, -0.6, -0.8), 0.2, 0.5)
    picture = blocks.render(
        camera, make_boxes(0.05, [0.6, 0, 0.3]), jnp.array([1.0, 0.5, 0.0]), light
    )
    column, row, depth = camera.project(jnp.array([0.6, -0.05, 0.3]))
    at = round(float(row)), round(float(column))
    assert at[0] < 16 < at[1]
    np.testing.assert_allclose(picture.colours[at], 255 * 0.6 * np.array([1, 0.5, 0]), atol=1)
    assert picture.depths[at] == pytest.approx(float(depth), rel=1e-4)


def test_a_precarious_tower_is_judged_likely_to_fall_although_it_stands():
    precarious = staircase(0.99)
    assert not blocks.imagine(precarious, blocks.NO_DOUBT, 1).fell.any()
    assert blocks.imagine(precarious).fell.mean() > 0.6
    assert blocks.imagine(staircase(0.0)).fell.mean() < 0.1


def test_a_counterweight_that_held_must_be_the_heavier():
    plank = make_boxes([0.4, 0.1, 0.05], [0.18, 0, 0.25], masses=4.0)
    seesaw = scene(cube(), plank, cube(-0.1, 0.4), floor())
    is_weight, doubt = np.arange(SLOTS) == 2, blocks.Doubt(0.01)
    assert blocks.chance_heavier(seesaw, is_weight, fell=True, doubt=doubt) < 0.1
    assert blocks.chance_heavier(seesaw, is_weight, fell=False, doubt=doubt) > 0.55


def test_a_bump_knocks_off_the_block_at_the_far_edge():
    pillars = make_boxes([0.1, 0.1, 0.3], [[0.6, 0, 0.3], [-0.6, 0, 0.3]])
    for direction, wanted in ((0.0, [1, 0]), (np.pi, [0, 1])):
        forces = blocks.bump(1.5, direction)
        outcome = blocks.imagine(scene(pillars, blocks.table(0.75, 0.75)), forces=forces)
        np.testing.assert_allclose(outcome.is_below().mean(0)[:2], wanted, atol=0.1)


@pytest.mark.slow
def test_floating_and_passing_through_surprise_and_a_real_collapse_does_not():
    def clip(boxes):
        return batch(boxes, *(after(boxes, frame / 30) for frame in range(1, 40)))

    collapse, drop = clip(staircase(1.3)), clip(scene(cube(z=1.5), cube(), floor()))
    assert max(blocks.surprise(real, 1 / 30).max() for real in (collapse, drop)) < 5
    floating = take(drop, np.zeros(10, int))
    ghostly = clip(scene(cube(z=1.5), cube(5.0), floor()))
    ghostly.positions[:, 1, 0] = 0.0
    nats = blocks.surprise(floating, 1 / 30).max(0)
    assert nats[0] > 5 > nats[1]
    assert blocks.surprise(ghostly, 1 / 30).max() > 5
