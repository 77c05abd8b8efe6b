"""Bootstrap-filter updates beside GenJAX's, on the same walls, scans and odometry.

Both filters run inside one compiled scan, and resample when their weights degenerate. GenJAX's
model cuts each beam against each wall, as its localization tutorial does, and has Gaussian noise.
Ours is the product's: it looks beams up in a table built beforehand, and also handles outliers,
collisions and unknown sensor quality. The median position error shows that both follow the robot.

python benchmarks/peer_genjax.py PATH/TO/world.json    (needs uv on the PATH)
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from beliefgym.agents import make_policy
from beliefgym.envs import make_task
from beliefgym.training.rollout import play_episode
from beliefgym.world_models import make_key
from beliefgym.world_models.inference import Particles, Sampler
from beliefgym.world_models.inference.particles import equally_weighted
from beliefgym.world_models.planar.plan import FloorPlan
from beliefgym.world_models.planar.robot import FromOdometry
from beliefgym.world_models.planar.sensor import Quality, QualityGaussian, quality_of
from beliefgym.world_models.trees import repeat, take

STEPS, NOISE, MAX_RANGE, ROUNDS = 50, 0.1, 25.0, 9
THIRTEEN_CORNERS = [
    (0, 0), (5, 0), (5, 3), (6, 3), (6, 0), (12, 0), (12, 8),
    (9, 10), (8, 10), (8, 6), (7, 6), (7, 10), (0, 10), (0, 0),
]  # fmt: skip


@jax.jit
def run_ours(sampler: Sampler, model: Any, first: Particles, evidence: Any) -> jax.Array:
    def update(particles: Particles, inputs: Any) -> Any:
        particles, _ = sampler.run(model, inputs[0], particles, inputs[1])
        return particles, jnp.stack(particles.states.pose[:2]) @ particles.weights

    return jax.lax.scan(update, first, (jax.random.split(jax.random.key(0), STEPS), evidence))[1]


def compare(corners: Any, inside: tuple[float, float], particles: int, beams: int) -> None:
    walls = np.stack([corners[:-1], corners[1:]], 1).astype(np.float32)
    started = time.perf_counter()
    plan = FloorPlan.from_walls(walls, inside)
    task = make_task("localize", map=plan, beams=beams, max_range=MAX_RANGE)
    set_up = time.perf_counter() - started

    # The scans have no outliers, which GenJAX's model could not explain.
    clean = QualityGaussian(quality_of(NOISE, 1e-4), Quality(1e-3, 1e-3))
    health = task.model.health.replace(healthy=clean, drift=clean.spread, renewal_rate=0.0)
    world = task.replace(model=task.model.replace(health=health))
    oracle = make_policy("oracle", "localize", task)
    played = jax.jit(play_episode, static_argnums=4)(world, oracle, make_key(1), make_key(2), STEPS)
    assert not played.hidden.bumped.any(), "GenJAX's model has no collisions"
    assert played.is_real.all()
    evidence = take(jax.vmap(task.evidence)(played.observations, played.actions), slice(1, None))
    truth = np.array(played.hidden.pose).T
    start = take(played.hidden, 0)._replace(quality=Quality(*jnp.array(quality_of(NOISE, 0.05))))
    ours = (
        Sampler(FromOdometry(), particles),
        task.model,
        equally_weighted(repeat(start, particles)),
        evidence,
    )

    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            problem := Path(folder, "problem.npz"),
            walls=walls - np.float32(plan.origin[:2]),
            angles=task.model.lidar.angles,
            odometry=played.observations["odometry"][1:],
            ranges=played.observations["ranges"][1:],
            start=truth[0],
            truth=truth[1:],
            particles=particles,
            noise=np.float32(NOISE),
            max_range=np.float32(MAX_RANGE),
            motion_noise=np.float32([0.06, 0.06, 0.05]),
        )
        print(
            f"{particles} particles x {beams} beams x {len(walls)} walls; table in {set_up:.1f} s"
        )
        for style in ("usual", "tuned"):
            theirs, their_error, own, own_error = take_turns(problem, style, ours, truth[1:, :2])
            print(
                f"  GenJAX, {style}: {1e6 * theirs / STEPS:6.0f} µs, error {their_error:.3f} m;"
                f"  beliefgym: {1e6 * own / STEPS:4.0f} µs, {own_error:.3f} m;"
                f"  ratio {theirs / own:.1f}"
            )


def take_turns(problem: Path, style: str, ours: Any, truth: np.ndarray) -> list[float]:
    """The median seconds and error of GenJAX's runs, then of ours."""
    command = [
        "uv",
        "run",
        "-q",
        "--script",
        Path(__file__).with_name("genjax_filter.py"),
        problem,
        style,
    ]
    pipe, rounds = subprocess.PIPE, []
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as peer:
        assert peer.stdin and peer.stdout
        for _ in range(ROUNDS):
            print(file=peer.stdin)
            theirs = map(float, peer.stdout.readline().split())
            started = time.perf_counter()
            means = np.asarray(run_ours(*ours))
            rounds.append(
                (*theirs, time.perf_counter() - started, np.median(np.hypot(*(means - truth).T)))
            )
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


if __name__ == "__main__":
    compare(THIRTEEN_CORNERS, (2, 2), particles=200, beams=8)
    compare(
        json.loads(Path(sys.argv[1]).read_bytes())["wall_verts"], (3, 16), particles=1000, beams=41
    )
