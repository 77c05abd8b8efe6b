"""The drone's flight, wind and field, against closed forms and other libraries."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from beliefgym.world_models.drone.field import scatter_obstacles
from beliefgym.world_models.drone.flight import Body, Conditions, Flight
from beliefgym.world_models.drone.sensors import FOCAL_LENGTH, cameras
from beliefgym.world_models.drone.triples import Attitude, Triple
from beliefgym.world_models.drone.vehicle import VEHICLES, Vehicle
from beliefgym.world_models.drone.wind import Air, Climate, gust_velocity, wind_at

CRAZYFLIE = Vehicle()
CALM = Conditions(Triple(0.0, 0.0, 0.0), 1.0, 1.0, [1.0] * 4)
OFF = -np.ones(4, np.float32)
vectors = st.tuples(*[st.floats(-8, 8, width=32)] * 3).map(np.array)


def attitude_of(rotation):
    w, *vector = rotation.as_quat(scalar_first=True)
    return Attitude(w, Triple(*vector))


def rotation_of(attitude):
    return Rotation.from_quat(np.array(attitude.array), scalar_first=True)


def body_of(velocity=(0, 0, 0), rates=(0, 0, 0), speed=0.0, turn=(0, 0, 0)):
    triples = (Triple(*map(float, part)) for part in ((0, 0, 0), velocity, rates))
    position, velocity, rates = triples
    return Body(position, attitude_of(Rotation.from_rotvec(turn)), velocity, rates, [speed] * 4)


def fly(vehicle, body, action, seconds, conditions=CALM, motors=True):
    flight = Flight(vehicle, seconds / 25, 10, motors)
    body, conditions = jax.tree.map(np.float32, (body, conditions))
    for _ in range(25):
        body = _fly(flight, body, conditions, np.float32(action))
    return body


_fly = jax.jit(Flight.fly)


def test_free_fall_is_a_parabola_in_any_wind():
    windy = CALM._replace(wind=Triple(5.0, -3.0, 1.0))
    body = fly(CRAZYFLIE, body_of((1, 2, 3), turn=(0.3, 1, 2)), OFF, 1.0, windy)
    np.testing.assert_allclose(body.position.array, [1, 2, 3 - 9.81 / 2], atol=1e-4)


@pytest.mark.parametrize("vehicle", VEHICLES.values(), ids=VEHICLES)
def test_a_hover_holds_still_and_a_load_sinks_it(vehicle):
    start, action = body_of(speed=vehicle.hover_share**0.5), [2 * vehicle.hover_share - 1] * 4
    np.testing.assert_allclose(fly(vehicle, start, action, 1.0).position.array, 0, atol=1e-4)
    loaded = fly(vehicle, start, action, 1.0, CALM._replace(mass=1.25))
    rate = vehicle.axial_drag / 1.25
    assert loaded.velocity.z == pytest.approx(0.2 * 9.81 * np.expm1(-rate) / rate, rel=3e-3)


def test_a_symmetric_body_precesses_at_eulers_rate():
    body = fly(CRAZYFLIE, body_of(rates=(2, 0, 5)), OFF, 1.0)
    angle = 5 * (CRAZYFLIE.yaw_inertia / CRAZYFLIE.roll_inertia - 1)
    wanted = [2 * np.cos(angle), 2 * np.sin(angle), 5]
    np.testing.assert_allclose(body.rates.array, wanted, atol=2e-3)


def test_a_tumbling_body_keeps_its_angular_momentum():
    vehicle = CRAZYFLIE.replace(pitch_inertia=20e-6)
    body, inertia = fly(vehicle, body_of(rates=(1, 6, 1)), OFF, 1.0), np.array([*vehicle.inertia])
    momentum = rotation_of(body.attitude).apply(inertia * np.array(body.rates.array))
    np.testing.assert_allclose(momentum / inertia[1], inertia * [1, 6, 1] / inertia[1], atol=5e-3)


def test_a_manoeuvre_follows_an_accurate_integration_of_the_equations():
    v, shares, wind = CRAZYFLIE, np.array([0.6, 0.55, 0.57, 0.58]), np.array([2.0, -1.0, 0.5])
    hubs = v.arm / np.sqrt(2) * np.array([[1, 1, 0], [1, -1, 0], [-1, -1, 0], [-1, 1, 0]])
    inertia, hover = np.array([*v.inertia]), v.hover_share**0.5

    def slope(_, state):
        _, axes, velocity, rates, speeds = np.split(state, [3, 12, 15, 18])
        axes, thrusts = axes.reshape(3, 3), v.max_thrust * speeds**2
        drag = [v.drag, v.drag, v.axial_drag] * (axes.T @ (wind - velocity)) * speeds.mean() / hover
        force = axes @ (drag + np.array([0, 0, thrusts.sum() / v.mass])) - [0, 0, 9.81]
        torque = thrusts @ np.cross(hubs, [0, 0, 1])
        torque[2] = v.torque_ratio * thrusts @ [1, -1, 1, -1]
        turning = (torque - np.cross(rates, inertia * rates)) / inertia
        lagging = (np.sqrt(shares) - speeds) / v.motor_lag
        return np.hstack([velocity, np.cross(axes, rates).ravel(), force, turning, lagging])

    start = np.hstack([[0, 0, 0], np.eye(3).ravel(), [1, 0, 0], [0, 0, 0], [hover] * 4])
    wanted = solve_ivp(slope, (0, 0.4), start, rtol=1e-8).y[:, -1]
    windy = CALM._replace(wind=Triple(*wind))
    body = fly(v, body_of((1, 0, 0), speed=hover), 2 * shares - 1, 0.4, windy)
    np.testing.assert_allclose(body.position.array, wanted[:3], atol=3e-3)
    np.testing.assert_allclose(
        rotation_of(body.attitude).as_matrix().ravel(), wanted[3:12], atol=1e-2
    )


@pytest.mark.parametrize("lag", [1e-6, 1e-3, 0.02, 0.072, 0.2])
def test_the_rate_loop_settles_whatever_the_motors_lag(lag):
    start = body_of(speed=0.7)
    body = fly(CRAZYFLIE.replace(motor_lag=lag), start, [0, 0.1, -0.2, 0], 1.0, motors=False)
    np.testing.assert_allclose(body.rates.array, [0.6, -1.2, 0], atol=0.02)
    np.testing.assert_allclose(body.speeds, 0.5**0.5, atol=0.01)


@given(vectors, vectors, st.floats(-np.pi, np.pi), st.floats(-1, 1))
def test_drag_opposes_motion_and_turns_with_the_body(airspeed, turn, yaw, speed):
    def drag(airspeed, rotation):
        up = attitude_of(rotation).up
        return np.array([*CRAZYFLIE.drag_from(Triple(*airspeed), up, [speed] * 4)])

    rotation, about_z = Rotation.from_rotvec(turn), Rotation.from_euler("z", yaw)
    force = drag(airspeed, rotation)
    assert force @ airspeed <= 1e-9
    in_body = -np.array([0.4, 0.4, 0.3]) * rotation.inv().apply(airspeed)
    wanted = rotation.apply(in_body) * abs(speed) / CRAZYFLIE.hover_share**0.5
    np.testing.assert_allclose(force, wanted, atol=1e-5)
    turned = drag(about_z.apply(airspeed), about_z * rotation)
    np.testing.assert_allclose(turned, about_z.apply(force), atol=1e-5)


@given(vectors, vectors, vectors)
def test_rotations_are_scipys(turn, vector, step):
    rotation, step = Rotation.from_rotvec(turn), step / 8
    attitude = attitude_of(rotation)
    np.testing.assert_allclose(
        [*attitude.to_world(Triple(*vector))], rotation.apply(vector), atol=1e-9
    )
    further = attitude.turned(Triple(*step))
    wanted = rotation * Rotation.from_quat([*step / 2, 1])
    assert (rotation_of(further) * wanted.inv()).magnitude() < 1e-5
    np.testing.assert_allclose(further.turn_from(attitude).array, step, atol=1e-5)


@pytest.mark.parametrize("step", [0.002, 0.04, 0.5, 1.5])
def test_gusts_have_drydens_variance_and_correlation_at_any_step(step):
    climate, rng = Climate(gust=1.2, gust_time=1.5), np.random.default_rng(0)
    # The step is linear, so its matrices give the moments exactly.
    fade, stir = (np.asarray(f(np.eye(5), step), float).T for f in (climate.faded, climate.stirred))
    reads = np.asarray(gust_velocity(np.eye(5)).array, float).T
    covariance = np.diag(rng.uniform(0, 9, 5))
    for _ in range(round(15 / step)):
        covariance = fade @ covariance @ fade.T + stir @ stir.T
    variances = np.array([1.2, 1.2, 0.6]) ** 2
    np.testing.assert_allclose(reads @ covariance @ reads.T, np.diag(variances), atol=3e-3)
    for steps in (1, round(1.5 / step), round(4.5 / step)):
        age = steps * step / 1.5
        later = np.diag(reads @ np.linalg.matrix_power(fade, steps) @ covariance @ reads.T)
        wanted = np.exp(-age) * np.array([1, 1 - age / 2, 1 - age / 2])
        np.testing.assert_allclose(later / variances, wanted, atol=3e-3)


def test_the_wind_varies_in_space_grows_with_height_and_makes_no_air():
    air = Air(jnp.array([2.0, 0.0]), jnp.zeros(5), jnp.arange(6.0) / 5)
    slopes = jax.jit(jax.jacfwd(lambda at: wind_at(air, Triple.of(at)).array))
    for place in np.random.default_rng(0).uniform(0.2, 3, (5, 3)):
        slope = np.asarray(slopes(place))
        assert abs(np.trace(slope)) < 1e-5 < np.abs(slope[:2, :2]).max()
        assert slope[0, 2] > 0


def test_walking_along_a_ray_meets_the_field_at_the_cameras_depth():
    obstacles, rng = scatter_obstacles(3, 24), np.random.default_rng(0)
    seen = jax.jit(lambda *pose: [obstacles.seen_by(camera)[0] for camera in cameras(*pose)])
    distances = jax.jit(lambda points: obstacles.distances(Triple.of(points[..., None, :])).min(-1))
    across = (3.5 - np.arange(8)) / FOCAL_LENGTH
    rays = np.array([*([1, left, up] for up in across for left in across), [0, 0, -1]])
    walked, misses = np.arange(1, 601) * 0.005, []
    for _ in range(12):
        place = rng.uniform([-4, -4, 0.5], [4, 4, 2.5])
        if distances(place) < 0.05:
            continue
        rotation = Rotation.from_euler("xyz", rng.normal(size=3) * [0.3, 0.3, 3])
        depths = np.hstack([np.ravel(part) for part in seen(place, attitude_of(rotation).array)])
        points = place + walked[:, None, None] * rotation.apply(rays)
        is_solid = (np.asarray(distances(points)) == 0) | (points[..., 2] <= 0)
        wanted = np.where(is_solid.any(0), walked[is_solid.argmax(0)], 3.0)
        misses += list(np.abs(np.minimum(depths, 3.0) - wanted) > 0.006)
    # A ray that clips a corner by under 5 mm slips between the steps of the walk.
    assert len(misses) > 500
    assert np.mean(misses) < 0.005
