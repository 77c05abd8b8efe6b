"""Depth frames and the `tabletop` world: accuracy, calibration, views and frames a second.

python benchmarks/tabletop.py [--episodes 200] [--frames DIR]
"""

import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import tyro
from scipy.stats import kstest

from beliefgym.agents import Agent, make_agent
from beliefgym.envs.single import WorldEnv
from beliefgym.training.studies.depth.camera import InferCamera
from beliefgym.world_models.inference import score_belief

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from depth_scenes import procession, track


def real_camera(folder: Path) -> None:
    truth = pd.read_csv(folder / "frames.csv")
    paths, lens = [folder / "depth" / name for name in truth["file"]], (517.3, 516.5, 318.6, 255.3)
    for seed, repeats in [*((seed, 1) for seed in range(10)), (0, 20)]:
        with tempfile.TemporaryDirectory() as out:
            started = time.perf_counter()
            InferCamera(tuple(paths * repeats), lens, 5000, seed).run(Path(out))
            rate = len(paths) * repeats / (time.perf_counter() - started)
            ours = pd.read_csv(Path(out, "camera.csv"))[: len(paths)]
        cosines = sum(ours[name] * truth[name] for name in ("up_x", "up_y", "up_z"))
        errors = np.degrees(np.arccos(cosines))
        print(
            f"seed {seed}, {len(paths) * repeats} frames: median {np.median(errors):.1f}, "
            f"worst {errors.max():.1f} degrees; {rate:.0f} frames a second, files included"
        )


def tracking(runs: int = 20) -> None:
    seen, hidden, kept, seconds = [], [], 0, 0.0
    for seed in range(1, 1 + runs):
        frames = list(procession(seed))
        started = time.perf_counter()
        errors, are_seen, _ = track(frames)
        seconds += time.perf_counter() - started
        seen, hidden = [*seen, *errors[are_seen]], [*hidden, *errors[~are_seen]]
        kept += are_seen[-1].all() and errors[-1].max() < 0.02
    print(
        f"{kept} of {runs} runs end with all three within 2 cm; median error "
        f"{1e3 * np.median(seen):.1f} mm in sight and {1e3 * np.median(hidden):.1f} mm hidden; "
        f"{len(hidden) / runs:.0f} frames hidden; "
        f"{runs * len(frames) / seconds:.0f} frames a second"
    )


def searches(episodes: int) -> None:
    env = WorldEnv("tabletop", horizon=40)
    choosing, queries = make_agent("bayes", env), env.task.model.queries.values()
    aimless = choosing.policy.replace(planner=choosing.policy.planner.replace(is_curious=False))
    score = jax.jit(lambda key, *both: [score_belief(key, query, *both) for query in queries])
    for name, agent in {"chosen": choosing, "random": Agent(aimless, 0)}.items():
        views, held, scores = np.zeros(episodes), 0, {"while searching": [], "at the grasp": []}
        for seed in range(episodes):
            (observation, _), endings, reward = env.reset(seed=seed), (), 0.0
            agent.reset(seed)
            while not any(endings):
                action, key = agent.act(observation), jax.random.key(100 * seed + int(views[seed]))
                when = "at the grasp" if action[0] > 0 else "while searching"
                scores[when].append(score(key, agent.sample(1024), env.hidden_state))
                observation, reward, *endings, _ = env.step(action)
                views[seed] += not endings[0]
            held += reward > 0
        error = views.std() / np.sqrt(episodes)
        print(f"{name} views: {views.mean():.2f} ± {error:.2f} after the first; {held} grasps hold")
        for when, found in scores.items():
            _, _, covered, _, ranks = np.transpose(found)
            fits = [round(float(kstest(each, "uniform").pvalue), 3) for each in ranks]
            print(f"  {when}: place and handle cover {covered.mean(1).round(2)}; ranks p = {fits}")


def main(episodes: int = 200, frames: Path | None = None) -> None:
    """`frames` holds depth/ and frames.csv, from the TUM sequence freiburg1_rpy."""
    if frames:
        real_camera(frames)
    tracking()
    if episodes:
        searches(episodes)


if __name__ == "__main__":
    tyro.cli(main)
