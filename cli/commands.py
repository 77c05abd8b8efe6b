"""The commands. Each dataclass's fields are its options, and their docstrings its help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import FlagCreatePairsOff, Positional, arg

from beliefgym import worlds
from beliefgym.registry import AGENTS

from .console import console, dated_folder, print_results, progress_bar, start_jax


@dataclass(frozen=True)
class Bench:
    worlds: Annotated[Positional[tuple[str, ...]], arg(metavar="WORLD ...")] = ()
    """All of them, if none is named."""
    quick: FlagCreatePairsOff[bool] = False
    """A few episodes, with no shift and with each world's first."""
    agents: tuple[str, ...] = ()
    """All of them, if none is named."""
    shifts: tuple[str, ...] = ()
    """All of them, if none is named. `none` is the unshifted world."""
    budgets: tuple[int, ...] = ()
    """Also run bayes, hybrid and point with these budgets, such as numbers of particles."""
    episodes: int | None = None
    """For each agent and shift. 32 unless --quick."""
    weights: Path | None = None
    """A training run or weights file, in place of the shipped network."""
    seed: int = 0
    out: Path | None = None
    """A new folder under runs/, if none is given."""

    def run(self, options: dict[str, Any]) -> None:
        with progress_bar() as on_progress:
            start_jax()
            from ..training.bench import BenchPlan, run_bench
            from ..training.outputs import output_folder
            from ..training.report import RESULT_FILES, write_results

            plan = BenchPlan(
                _split(self.worlds),
                _split(self.agents),
                _split(self.shifts),
                self.budgets,
                self.quick,
                self.episodes,
                self.seed,
                self.weights,
                options,
            )
            with output_folder(self.out or dated_folder("bench"), RESULT_FILES) as out:
                results = run_bench(plan, on_progress)
                write_results(results, plan, out)
        print_results(results.table)
        console().print(f"Wrote {' and '.join(str(out / name) for name in RESULT_FILES)}")


@dataclass(frozen=True)
class Train:
    world: Positional[str]
    agent: str = "amortized"
    """amortized or hybrid: the two use the same network."""
    rounds: int | None = None
    """How many rounds of simulating and learning. The world's own number, if none is given."""
    seed: int = 0
    out: Path | None = None
    """The run's folder: runs/train-WORLD, if none is given."""

    def run(self, options: dict[str, Any]) -> None:
        out = self.out or Path("runs", f"train-{self.world}")
        with progress_bar() as on_progress:
            start_jax()
            from ..training.train import train

            record = train(
                self.world, out, self.agent, options, self.seed, self.rounds, on_progress
            )
        console().print(
            f"Held-out log-density {record['held_out_log_density']:.2f} after "
            f"{record['simulated_steps']:,} simulated steps and "
            f"{record['seconds'] / 60:.1f} minutes; "
            f"it {'has' if record['levelled_off'] else 'has not'} levelled off.\n"
            f"Use it with --weights {out}"
        )


@dataclass(frozen=True)
class Play:
    world: Positional[str]
    agent: str | None = None
    """The agent to watch. You play, if none is named."""
    shift: str = "none"
    weights: Path | None = None
    """A training run or weights file, in place of the shipped network."""
    record: Path | None = None
    """Save one episode as a .gif, .webp or animated .png. An agent's needs no display."""
    steps: int | None = None
    """Stop after this many steps, or at the end of the episode."""
    seed: int = 0

    def run(self, options: dict[str, Any]) -> None:
        with progress_bar():
            start_jax()
            from ..demos.play import PlayPlan, play

        scene = play(PlayPlan(**vars(self), options=options))
        if scene is not None:
            console().print(f"Return {scene.total_reward:.2f} after {scene.step} steps.")
            if self.record:
                console().print(f"Wrote {self.record}")


@dataclass(frozen=True)
class RunStudy:
    out: Path | None = None
    """A new folder under runs/, if none is given."""

    def run(self, name: str, study: Any) -> None:
        start_jax()
        from ..training.outputs import output_folder

        folder = output_folder(self.out or dated_folder(name), study.files)
        with progress_bar() as on_progress, folder as out:
            summary = study.run(out, on_progress)
        console().print(*summary, f"Wrote {', '.join(study.files)} in {out}", sep="\n")


@dataclass(frozen=True)
class List:
    def run(self, options: dict[str, Any]) -> None:
        for world in worlds():
            print(f"{world.name} ({world.gym_id})\n  {world.summary}")
            print(f"  agents: {', '.join(world.agents)}")
            for command, studies in (("infer", world.infer), ("replicate", world.replicate)):
                if studies:
                    print(f"  {command}: {', '.join(studies)}")
            print(
                "  shifts:",
                *(f"{name:15} {does}" for name, does in world.shifts.items()),
                sep="\n    ",
            )
            print()
        print("agents:", *(f"{name:10} {keeps}" for name, keeps in AGENTS.items()), sep="\n  ")


def _split(names: tuple[str, ...]) -> tuple[str, ...]:
    """Names may be parted by commas as well as by spaces."""
    return tuple(name for group in names for name in group.split(",") if name)
