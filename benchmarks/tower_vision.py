"""Inverse graphics from one picture of a ten-block tower: accuracy against time.

python benchmarks/tower_vision.py [--towers 40] [--seed 0] [--out vision.png]

The error is that of a single sample of the belief. Its blocks are matched one to one with the true
ones, and a true block with no match counts as far away. A block is visible if at least a tenth of
what it would show alone is in view.
"""

import argparse
import time

import jax
import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment

from beliefgym.agents import make_policy
from beliefgym.agents.tower.updater import InverseGraphics
from beliefgym.envs import make_task
from beliefgym.world_models import Evidence, make_key
from beliefgym.world_models.blocks import render
from beliefgym.world_models.inference import Updater
from beliefgym.world_models.tower.model import camera_at
from beliefgym.world_models.tower.stacking import SLOTS, WIDTH, Blocks
from beliefgym.world_models.trees import take

TARGET = WIDTH / 10
SETTINGS = {
    "bayes": [
        (1, 8, 1),
        (1, 11, 1),
        (1, 14, 2),
        (1, 28, 2),
        (2, 8, 1),
        (2, 14, 2),
        (4, 8, 1),
        (4, 14, 2),
        (8, 15, 5),
    ],
    "hybrid": [(1, 0, 1), (1, 0, 2), (1, 1, 2), (1, 2, 5), (4, 2, 5)],
}
"""Chains, searching sweeps and mixing sweeps. The last of each is the default."""
COLOURS = {"bayes": "#0072b2", "amortized": "#e25c14", "hybrid": "#009e73"}
task = make_task("tower")


@jax.jit
def example(key: jax.Array) -> tuple[Blocks, jax.Array, jax.Array]:
    tower_key, image_key = jax.random.split(key)
    tower = task.model.sample_prior(tower_key, 0)

    def areas(is_present: jax.Array) -> jax.Array:
        boxes = task.model.scene(tower._replace(is_present=is_present))
        shown = render(camera_at(0), boxes, 0.5).faces // 3
        return (shown[..., None] == np.arange(SLOTS)).sum((0, 1))

    alone = jax.lax.map(areas, np.eye(SLOTS, dtype=bool)).diagonal()
    is_visible = tower.is_present & (areas(tower.is_present) >= 0.1 * alone)
    return tower, task.model.sample_reading(image_key, tower, 0), is_visible


@jax.jit
def guess(updater: Updater, key: jax.Array, image: jax.Array) -> Blocks:
    start_key, sample_key = jax.random.split(key)
    belief, _ = updater.start(start_key, Evidence(np.int32(0), image))
    return take(updater.sample(sample_key, belief, 1), 0)


def errors(true: Blocks, is_visible: np.ndarray, guessed: Blocks) -> np.ndarray:
    ours, theirs = (
        np.asarray(tower.centres).T[np.asarray(tower.is_present)] for tower in (true, guessed)
    )
    distances, missed = np.linalg.norm(ours[:, None] - theirs, axis=-1), np.ones(len(ours))
    rows, columns = linear_sum_assignment(distances.clip(max=0.3))
    missed[rows] = distances[rows, columns]
    return missed[np.asarray(is_visible)[np.asarray(true.is_present)]]


def measure(updater: Updater, examples: list) -> tuple[float, float, float]:
    """The median seconds, the median error, and the share of blocks within a quarter of a width."""
    seconds, missed, keys = [], [], list(make_key(np.arange(len(examples)), 1))
    for key, (tower, image, is_visible) in zip(keys, examples, strict=True):
        started = time.perf_counter()
        guessed = jax.device_get(guess(updater, key, image))
        seconds.append(time.perf_counter() - started)
        missed += errors(tower, is_visible, guessed).tolist()
    return (
        float(np.median(seconds)),
        float(np.median(missed)),
        float(np.mean(np.array(missed) < WIDTH / 4)),
    )


def draw(results: dict[str, list[tuple[float, float, float]]], path: str) -> None:
    figure = Figure((9, 3.6), dpi=110, layout="constrained")
    left, right = figure.subplots(1, 2)
    for name, rows in results.items():
        seconds, error, near = np.array(sorted(rows)).T
        left.semilogx(seconds, 100 * error, "o-", color=COLOURS[name], label=name)
        right.semilogx(seconds, 100 * near, "o-", color=COLOURS[name])
    left.axhline(100 * TARGET, color="grey", linestyle=":", label="a tenth of a width")
    left.set(xlabel="seconds a picture", ylabel="median error of visible blocks, cm")
    right.set(xlabel="seconds a picture", ylabel="visible blocks within 5 cm, %")
    left.set_ylim(bottom=0)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--towers", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", default="vision.png")
    options = parser.parse_args()
    drawn = (
        example(key) for key in jax.random.split(make_key(options.seed), 6 * options.towers + 20)
    )
    examples = [found for found in drawn if found[0].is_present.sum() == 10][: options.towers]

    amortized = make_policy("amortized", "tower", task).updater
    results = {"amortized": [measure(amortized, examples)]}
    print("amortized: {:.4f} s, {:.4f} m, {:.0%} within 5 cm".format(*results["amortized"][0]))
    for name, settings in SETTINGS.items():
        network, results[name] = amortized.network if name == "hybrid" else None, []
        for chains, searching, mixing in settings:
            results[name].append(
                measure(InverseGraphics(task.model, network, searching, mixing, chains), examples)
            )
            print(
                name,
                (chains, searching, mixing),
                "{:.4f} s, {:.4f} m, {:.0%} within 5 cm".format(*results[name][-1]),
                flush=True,
            )
    soonest = {
        name: min((s for s, error, _ in rows if error < TARGET), default=np.nan)
        for name, rows in results.items()
    }
    print(f"seconds to a median error under {TARGET} m: {soonest}")
    print(f"hybrid is {soonest['bayes'] / soonest['hybrid']:.1f} times as soon as bayes")
    draw(results, options.out)


if __name__ == "__main__":
    main()
