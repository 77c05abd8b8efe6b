# /// script
# requires-python = ">=3.11"
# dependencies = ["beliefgym", "mujoco==4.2.0"]
# [tool.uv.sources]
# beliefgym = { path = "..", editable = true }
# ///
"""Jenga beside MuJoCo: whether towers stand just after a move, and how fast a move is made.

uv run --script benchmarks/peer_jenga.py [--positions 200] [--seed 0]

`--positions 0` only times the moves.

Positions come from games of `bayes`. Half are as the game went. The other half are close to the
limit: the tower is sheared above its weakest layer until the centre of mass of what that layer
carries is within 2.5 mm of its edge, on either side, and is let come to rest.
MuJoCo gets the blocks as they lie, ten times the size, with the settings of the shared towers.
Its box collider never comes to rest on faces that are not quite parallel, and blocks walk sideways.
So each position is judged three ways: as boxes by any movement, as boxes by a drop, and as meshes.
"""

import argparse
import time

import gymnasium as gym
import jax
import mujoco
import mujoco_towers
import numpy as np
from mujoco_towers import Scene

from beliefgym.agents import make_agent
from beliefgym.envs.jenga.task import FIRST_PLACE, FIRST_PROBE, JengaTask
from beliefgym.world_models.jenga import pulling, sketch
from beliefgym.world_models.jenga.bearing import come_to_rest
from beliefgym.world_models.jenga.model import PULL, JengaModel, Move, Stack
from beliefgym.world_models.jenga.tower import (
    HEIGHT,
    LENGTH,
    USUAL_FRICTION,
    as_boxes,
    may_be_taken,
    slots_filled,
)

SCALE, NEAR = 10.0, 2.5e-3
BLOCKS = 54


@jax.jit
def margins(stack: Stack) -> jax.Array:
    return jax.numpy.stack(sketch.margins(sketch.beams_of(stack.tower)))


@jax.jit
def rested(stack: Stack) -> Stack:
    no_pull = np.zeros((2, stack.tower.layers), np.float32)
    return Stack(
        *come_to_rest(stack.tower, stack.bearing, BLOCKS, np.zeros(2), no_pull), stack.held
    )


def as_scene(stack: Stack) -> Scene:
    slots = slots_filled(stack.tower.is_present, BLOCKS)
    boxes = jax.device_get(as_boxes(stack.tower, stack.bearing.lie, slots))
    return {
        "half_sizes": SCALE * boxes.half_sizes[:-1].astype(float),
        "positions": SCALE * boxes.positions[:-1].astype(float),
        "quaternions": boxes.quaternions[:-1].astype(float),
        "masses": SCALE**3 * boxes.masses[:-1].astype(float),
        "friction": USUAL_FRICTION,
        "slots": np.asarray(slots),
    }


def near_the_limit(stack: Stack, rng: np.random.Generator) -> Stack | None:
    """The tower sheared gently above its weakest layer, until that layer's margin is as wanted."""
    room = np.asarray(margins(stack))
    side, layer = np.unravel_index(room.argmin(), room.shape)
    if room.min() > 0.015:
        return None
    levels = np.maximum(np.arange(len(room.T))[:, None] - layer, 0)
    weights = levels / np.mean(
        np.broadcast_to(levels, stack.tower.x.shape), where=stack.tower.is_present & (levels > 0)
    )
    shift = np.float32((room.min() - rng.uniform(-NEAR, NEAR)) * (2 * side - 1) * weights)
    field = "x" if layer % 2 else "y"
    return stack._replace(
        tower=stack.tower._replace(**{field: getattr(stack.tower, field) + shift})
    )


def mujoco_stands(stack: Stack, as_meshes: bool) -> tuple[bool, bool]:
    """Whether no block has moved by half its height in 2.5 s, and whether none has dropped so."""
    scene, limit = as_scene(stack), SCALE * HEIGHT / 2
    model = mujoco_towers.build(scene, as_meshes=as_meshes)
    state, shifts = mujoco.MjData(model), np.zeros((BLOCKS, 3))
    while state.time < 2.5 and shifts[:, 2].min() > -limit:
        mujoco.mj_step(model, state, 100)
        shifts = state.qpos.reshape(-1, 7)[:, :3] - scene["positions"]
    return np.linalg.norm(shifts, axis=1).max() < limit, shifts[:, 2].min() > -limit


def mujoco_pull(stack: Stack, slot: int) -> tuple[float, bool]:
    """The seconds that it takes to draw a block out with the same hand, and whether the rest fall.

    The clock runs for as long as our engine would simulate the pull, and for half a second more in
    which a placed block would settle. The blocks are meshes, which MuJoCo runs the faster.
    """
    scene = as_scene(stack)
    model = mujoco_towers.build(scene, as_meshes=True)
    state, block = mujoco.MjData(model), int(np.flatnonzero(scene["slots"] == slot)[0])
    axis, speed, mass = np.eye(3)[slot // 3 % 2], pulling.SPEED * SCALE**0.5, scene["masses"][0]
    ticks = round((pulling.PULL_TICKS + pulling.WATCHED_TICKS) * pulling.TICK * SCALE**0.5 / 0.01)
    started = time.perf_counter()
    for tick in range(ticks):
        drawn = (state.qpos[7 * block : 7 * block + 3] - scene["positions"][block]) @ axis
        tug = 2500 * (speed * 0.01 * tick - drawn) + 60 * (
            speed - state.qvel[6 * block : 6 * block + 3] @ axis
        )
        lift = np.array([0, 0, 9.81]) * (drawn > SCALE * LENGTH / 2)
        state.xfrc_applied[1 + block, :3] = mass * (tug * axis + lift)
        mujoco.mj_step(model, state, 10)
    state.xfrc_applied = 0.0
    state.qpos[7 * block] += 100
    mujoco.mj_step(model, state, 500)
    seconds = time.perf_counter() - started
    mujoco.mj_step(model, state, 1000)
    drops = np.delete(scene["positions"][:, 2] - state.qpos[2::7], block)
    return seconds, bool(drops.max() > SCALE * HEIGHT / 2)


def pulls_agreed(pulls: list[tuple[Stack, int]], count: int, rng: np.random.Generator) -> None:
    """Half are the agent's, and half are any that leave a layer able to stand."""
    move, verdicts = jax.jit(JengaModel(BLOCKS // 3).sample_transition), []
    for turn, index in enumerate(rng.choice(len(pulls), count, replace=False)):
        stack, slot = pulls[index]
        left, middle, right = stack.tower.is_present.T
        is_sound = may_be_taken(stack.tower.is_present) & np.stack(
            [middle, left & right, middle], 1
        )
        slot = int(rng.choice(np.flatnonzero(is_sound))) if turn % 2 and is_sound.any() else slot
        # MuJoCo combines unequal frictions by another rule, so here all are the same.
        even = stack._replace(
            tower=stack.tower._replace(friction=0 * stack.tower.friction + USUAL_FRICTION)
        )
        even = jax.device_get(rested(even))
        ours = move(jax.random.key(0), even, Move(PULL, slot)).has_fallen
        verdicts.append((bool(ours), mujoco_pull(even, slot)[1]))
    ours, theirs = np.array(verdicts).T
    print(
        f"{count} pulls: {ours.sum()} topple ours, {theirs.sum()} theirs, {sum(ours & theirs)} both"
    )


def play(games: range) -> tuple[list[Stack], list[tuple[Stack, int]], list[float]]:
    """The position after each placing, each pull, and our seconds for each move that was safe."""
    env = gym.make("beliefgym/Jenga-v0", sight="poses").unwrapped
    task: JengaTask = env.task
    agent, positions, pulls, moves = make_agent("bayes", env), [], [], []
    for game in games:
        observation, _ = env.reset(seed=game)
        agent.reset(game)
        has_ended, spent = False, 0.0
        while not has_ended:
            action = agent.act(observation)
            if action >= task.first_pull:
                pulls.append((jax.device_get(env.episode.state.stack), action - task.first_pull))
            started = time.perf_counter()
            observation, _, terminated, truncated, _ = env.step(action)
            is_placing, has_ended = FIRST_PLACE <= action < FIRST_PROBE, terminated or truncated
            spent += (is_placing or action >= task.first_pull) * (time.perf_counter() - started)
            if is_placing:
                positions.append(jax.device_get(env.episode.state.stack))
                moves, spent = moves + [spent] * (not terminated), 0.0
    return positions, pulls, moves


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--positions", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, half = np.random.default_rng(options.seed), options.positions // 2
    play(range(10**6, 10**6 + 1))
    positions, pulls, moves = play(range(options.seed, options.seed + max(10, half // 10)))

    theirs = np.median([mujoco_pull(*pulls[index])[0] for index in rng.choice(len(pulls), 5)])
    print(f"{len(moves)} safe moves: ours {np.mean(moves):.4f} s each, MuJoCo's {theirs:.2f} s")
    ratios = theirs / np.mean(moves), theirs / np.median(moves)
    print("  {:.0f} times as fast on average, and {:.0f} for the median move".format(*ratios))
    if not half:
        return

    shuffled = [positions[index] for index in rng.permutation(len(positions))]
    played = [(stack, not stack.has_fallen) for stack in shuffled[:half]]
    leaning = (near_the_limit(stack, rng) for stack in shuffled[half:] if not stack.has_fallen)
    settled = [jax.device_get(rested(stack)) for stack in leaning if stack is not None][:half]
    close = [(stack, not stack.has_fallen) for stack in settled]
    for name, cases in (("as played", played), ("close to the limit", close)):
        ours = np.array([verdict for _, verdict in cases])
        theirs = [
            (*mujoco_stands(stack, False), mujoco_stands(stack, True)[0]) for stack, _ in cases
        ]
        print(f"{name}: {ours.sum()} of {len(cases)} stand here")
        for way, stands in zip(
            ("boxes, moved", "boxes, dropped", "meshes, moved"), np.transpose(theirs), strict=True
        ):
            print(f"  {way}: {stands.sum()} stand, {np.sum(stands == ours)} agree", flush=True)
    pulls_agreed(pulls, options.positions // 8, rng)


if __name__ == "__main__":
    main()
