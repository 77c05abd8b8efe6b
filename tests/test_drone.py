"""The drone world as a whole: its sensors, its tasks, its agents and its viewer."""

import dataclasses

import gymnasium as gym
import jax
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.spatial.transform import Rotation

from beliefgym import InputError
from beliefgym.agents import make_agent
from beliefgym.demos.drone import DroneViewer
from beliefgym.demos.session import Session
from beliefgym.envs import make_task
from beliefgym.envs.canvas import pygame
from beliefgym.envs.drone.vehicles import find_vehicle
from beliefgym.world_models.drone.field import PAD
from beliefgym.world_models.drone.state import by_field, offset_between
from beliefgym.world_models.drone.triples import Triple
from beliefgym.world_models.drone.vehicle import Vehicle
from beliefgym.world_models.inference.particles import equally_weighted
from beliefgym.world_models.trees import repeat

pytestmark = pytest.mark.xdist_group("drone")

WORLD = "beliefgym/Drone-v0"


def flight(env, agent, seed):
    """Yields the observation and the reward after each step that the agent has seen."""
    observation, _ = env.reset(seed=seed)
    agent.reset(seed)
    action, has_ended = agent.act(observation), False
    while not has_ended:
        observation, reward, terminated, truncated, _ = env.step(action)
        action, has_ended = agent.act(observation), terminated or truncated
        yield observation, reward


@pytest.mark.parametrize("ending", [".yaml", ".YML"])
def test_a_vehicle_is_read_from_a_file_and_bad_ones_are_refused(tmp_path, ending):
    path, fields = tmp_path / f"mine{ending}", dataclasses.asdict(Vehicle(mass=0.04))
    path.write_text(yaml.dump({**fields, "roll_inertia": "143e-7"}).replace("'", "").upper())
    assert find_vehicle(path) == Vehicle(mass=0.04)
    for change, cause in [
        ({"mass": 1.0}, "too little"),
        ({"mass": "heavy"}, "mass must be a number"),
        ({"wings": 2}, "wings"),
        ({"motor_lag": 0}, "motor_lag"),
    ]:
        path.write_text(yaml.dump(fields | change))
        with pytest.raises(InputError, match=cause):
            find_vehicle(str(path))
    for name in ("glider", "FILE.yaml"):
        with pytest.raises(InputError, match=name):
            find_vehicle(name)


def test_the_default_drag_is_a_real_crazyflies(data):
    rows = pd.concat(map(pd.read_csv, (data / "drone-nanobench").glob("*.csv.gz"))).query(
        "pz > 0.4"
    )
    attitude = Rotation.from_quat(np.array(rows[["qx", "qy", "qz", "qw"]]))
    in_body = attitude.inv().apply(np.array(rows[["vx", "vy", "vz"]]))
    for axis, speeds in zip("xy", in_body.T, strict=False):
        slope = np.polyfit(speeds, 9.81 * rows[f"imu_acc_{axis}"], 1)[0]
        assert -slope == pytest.approx(Vehicle().drag, rel=0.05)


@pytest.mark.slow
def test_sensor_noise_reaches_the_agent_and_matches_the_density():
    envs = gym.make_vec(WORLD, 2048)
    observation, _ = envs.reset(seed=0)
    task, drones = envs.task, envs.hidden_state
    model, (inertial, rays) = task.model, task.model.sensors
    clean = [
        np.asarray(jax.vmap(sensor.expected, (None, 0))(model, drones)) for sensor in model.sensors
    ]
    has_fix = observation["has_fix"] == 1
    assert has_fix.mean() == pytest.approx(2 / 3, abs=0.04)
    assert not observation["fix"][~has_fix].any()
    errors = np.hstack([observation["imu"], observation["fix"]]) - clean[0]
    np.testing.assert_allclose(errors[has_fix].std(0), np.repeat([0.1, 0.02, 0.3], 3), rtol=0.08)
    assert np.std(observation["imu"][:, 3:] - drones.rates) > 1.08 * inertial.gyro

    # Where a sampler and a density agree, the mean of q / p over samples is one, for any q.
    depths = np.hstack([observation["depth"].reshape(-1, 64), observation["range"]])
    log_p = np.logaddexp(*rays.log_parts(depths, clean[1], rays.noise(clean[1])))
    for low, high in [(0.0, 3.0), (0.2, 0.6), (2.7, 3.0)]:
        q = (depths > low) * (depths < high) / (high - low)
        assert np.mean(q / np.exp(log_p)) == pytest.approx(1, abs=0.1)

    evidence = jax.vmap(task.evidence)(observation, np.zeros((2048, 4)))
    weigh = jax.jit(jax.vmap(model.log_likelihood))
    assert (
        np.mean(weigh(drones, evidence) > weigh(jax.tree.map(np.flipud, drones), evidence)) > 0.99
    )


@pytest.mark.slow
@pytest.mark.parametrize("shift", ["none", "gusts", "payload", "weak-motor", "no-fix"])
def test_bayes_completes_the_course_and_knows_its_body(shift):
    env = gym.make(WORLD, shift=shift).unwrapped
    agent, errors, completed = make_agent("bayes", env), [], 0
    between = jax.jit(offset_between)
    for seed in range(8):
        for step, _ in enumerate(flight(env, agent, seed)):
            if step % 10 == 0:
                centre, root = jax.device_get(agent.belief.gaussian)
                errors.append(between(env.hidden_state, centre) / np.linalg.norm(root, axis=1))
        completed += int(env.episode.state.progress.passed) == 5
        true, believed = env.hidden_state, agent.belief.gaussian.centre
        pulls = [drone.log_health - drone.log_mass for drone in (true, believed)]
        np.testing.assert_allclose(*pulls, atol=0.1 if shift == "gusts" else 0.04)
    assert completed >= 7
    # A belief that is right makes each error a standard normal number.
    spreads = np.sqrt(np.mean(np.square(errors), axis=0))
    if shift in ("none", "no-fix"):
        assert 0.85 < np.median(spreads) < 1.15
        assert max(by_field(spreads).position) < 1.5


@pytest.mark.slow
def test_a_wider_belief_keeps_further_from_an_obstacle():
    env = gym.make(WORLD).unwrapped
    policy, task = make_agent("oracle", env).policy, env.task
    obstacles, (centre, _) = task.model.obstacles, task.model.prior()
    middle = np.append(obstacles.middles[0], 1.2)
    way = (middle - PAD) / np.linalg.norm(middle - PAD)
    start = centre._replace(position=np.float32(middle - 1.4 * way), velocity=np.float32(way))
    goal = {"goal": np.float32([middle + 1.1 * way] * 2)}
    plan, gaps = jax.jit(type(policy.planner).plan), []
    for spread in (0.0, 0.08):
        half = np.random.default_rng(0).normal(size=(8, 3)) * [spread, spread, 0]
        samples = repeat(start, 16)._replace(position=start.position + np.float32([*half, *-half]))
        carried = policy.planner.start()
        for key in jax.random.split(jax.random.key(0), 12):
            carried, _ = plan(policy.planner, key, carried, equally_weighted(samples), goal)
        path = Triple.of(carried.imagined[:, 0])
        gaps.append(float(obstacles.clearance(path).min()))
    assert task.model.flight.vehicle.radius < gaps[0] < gaps[1] - 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"task": "figure-eight", "actions": "motors", "vehicle": "hummingbird", "rate": 50},
        {"task": "circle", "obstacles": 0},
    ],
)
def test_bayes_tracks_a_path_by_motion_capture(options):
    env = gym.make(WORLD, sensors="motion-capture", **options)
    steps = list(flight(env, make_agent("bayes", env), 0))
    assert len(steps) == env.unwrapped.task.horizon
    errors = [np.linalg.norm(seen["fix"] - seen["goal"][0]) for seen, _ in steps]
    assert np.mean(errors[len(errors) // 3 :]) < 0.04
    assert 9 < sum(reward for _, reward in steps) < 12


@pytest.mark.slow
def test_the_network_flies_the_course_and_its_density_is_that_of_its_samples():
    env = gym.make(WORLD)
    agent = make_agent("amortized", env)
    returns = [sum(reward for _, reward in flight(env, agent, seed)) for seed in range(8)]
    assert np.median(returns) > 4
    network, memory = agent.policy.updater.network, agent.belief
    log_densities = jax.vmap(network.log_density, (None, 0))(memory, agent.sample(2000))
    log_weights, _, spreads = network._mixture(memory)
    within = np.exp(log_weights) @ np.log(spreads * np.sqrt(2 * np.pi * np.e)).sum(1)
    assert within - 0.5 < -log_densities.mean() < within + np.log(2) + 0.5


@pytest.mark.slow
def test_a_person_flies_by_the_keys_and_meddles():
    env = gym.make(WORLD, shift="none").unwrapped
    viewer = DroneViewer(env.painter, env.nominal_task)
    session = Session(env, viewer, "bayes")
    scene = session.reset(0)
    assert viewer.action(set(), set()) is None
    for key, axis in ((pygame.K_UP, 0), (pygame.K_LEFT, 1), (pygame.K_w, 2)):
        scene = session.reset(0)
        for _ in range(18):
            scene = session.step(scene, viewer.action({key}, set()))
        moved = scene.state.drone.position - PAD
        assert np.argmax(np.abs(moved)) == axis
        assert moved[axis] > 0.25

    before = scene.state.drone
    scene = session.step(scene, None, {pygame.K_2, pygame.K_i, pygame.K_m})
    after = scene.state.drone
    assert np.exp(after.log_health - before.log_health) == pytest.approx([1, 0.8, 1, 1], abs=0.01)
    assert np.exp(after.log_mass - before.log_mass) == pytest.approx(1.25, abs=0.01)
    assert after.gusts[0] - before.gusts[0] > 3
    assert viewer.draw(scene, True).width == viewer.window_size[0]


def test_touching_anything_ends_the_flight_at_a_cost():
    env = gym.make(WORLD).unwrapped
    obstacles = env.task.model.obstacles
    for place in ([0, 0, 0.05], [0, 0, 2.99], [5.99, 0, 1], [*obstacles.middles[0], 1.0]):
        env.reset(seed=0)
        state = env.episode.state
        env.set_state(state._replace(drone=state.drone._replace(position=np.float32(place))))
        _, reward, terminated, _, _ = env.step(np.zeros(4))
        assert terminated
        assert reward < -3.5


def test_options_are_checked():
    for options, cause in [
        ({"task": "race"}, "race"),
        ({"physics_rate": 260}, "multiple"),
        ({"gust": -1}, "gust"),
        ({"obstacles": 25}, "obstacles"),
        ({"vehicle": 3}, "vehicle"),
    ]:
        with pytest.raises(InputError, match=cause):
            make_task("drone", **options)
