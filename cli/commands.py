"""The commands. Each dataclass's fields are its options, and their docstrings its help."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import FlagCreatePairsOff, Positional, arg

from beliefgym import InputError, find_world, worlds
from beliefgym.registry import AGENTS

from .console import console, dated_folder, print_results, progress_bar, start_jax


@dataclass(frozen=True)
class Bench:
    worlds: Annotated[Positional[tuple[str, ...]], arg(metavar="WORLD ...")] = ()
    """If none is named, all of them; or with --quick, localize."""
    quick: FlagCreatePairsOff[bool] = False
    """A few episodes, with no shift and with each world's first."""
    full: FlagCreatePairsOff[bool] = False
    """Every sweep, with twice the episodes. It takes hours."""
    sweeps: tuple[str, ...] = ()
    """Some of what --full adds: budgets, severities, ppo, randomised, training."""
    agents: tuple[str, ...] = ()
    """All that need no training first, if none is named. Your own is module:Class."""
    shifts: tuple[str, ...] = ()
    """All of them, if none is named. `none` is the unshifted world, and NAME:0.5 is milder."""
    budgets: tuple[int, ...] = ()
    """Also run bayes, hybrid and point with these budgets, such as numbers of particles."""
    episodes: int | None = None
    """For each agent and shift. The world's own number, if none is given."""
    weights: tuple[Path, ...] = ()
    """Training runs. One network takes the shipped one's place, and several run beside it."""
    network: str | None = None
    """module:function, if the weights are for a network of your own."""
    seed: int = 0
    workers: int | None = None
    """Processes of one core each; or 0 for none. By default up to 4, and 0 with --quick."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers then run the jobs."""
    out: Path | None = None
    """A new folder under runs/, if none is given. A run that was stopped there goes on."""

    def run(self, options: dict[str, Any]) -> None:
        with progress_bar() as on_progress:
            start_jax()
            from ..training.bench import BenchPlan, run_bench
            from ..training.bench.ledger import LEDGER_FILE
            from ..training.bench.report import write_results
            from ..training.bench.results import TABLE_FILE
            from ..training.outputs import output_folder, require_unused
            from ..training.workers import usual_workers

            asked: dict[str, Any] = {
                name: value for name, value in vars(self).items() if name in vars(BenchPlan())
            }
            lists = "worlds", "agents", "shifts", "sweeps"
            asked |= {name: _split(asked[name]) for name in lists}
            plan = BenchPlan(**asked, options=options)
            usual = 0 if self.quick else usual_workers()
            workers = usual if self.workers is None else self.workers
            with output_folder(self.out or dated_folder("bench"), [TABLE_FILE]) as out:
                if not (out / LEDGER_FILE).exists():
                    require_unused(out, ["report.html", "results.json"])
                try:
                    results = run_bench(plan, out, self.scheduler, on_progress, workers)
                except KeyboardInterrupt:
                    raise KeyboardInterrupt(f"; add --out {out} to go on from here") from None
                write_results(results, out)
        _show(results, out)


@dataclass(frozen=True)
class Report:
    runs: Annotated[Positional[tuple[Path, ...]], arg(metavar="FOLDER ...")]
    """What bench wrote. Runs that agree are merged, and those that differ stand side by side."""
    out: Path | None = None
    """A new folder under runs/, if none is given."""

    def run(self, options: dict[str, Any]) -> None:
        from ..training.bench.report import RESULT_FILES, write_results
        from ..training.bench.results import merge
        from ..training.outputs import output_folder

        if not self.runs:
            raise InputError("Name at least one folder that bench wrote.")
        results = merge(self.runs)
        with output_folder(self.out or dated_folder("report"), RESULT_FILES) as out:
            write_results(results, out)
        _show(results, out)


def _show(results: Any, out: Path) -> None:
    print_results(results.table)
    console().print(f"Wrote {out / 'results.csv'} and {out / 'report.html'}")


@dataclass(frozen=True)
class Train:
    world: Positional[str]
    agent: str = "amortized"
    """ppo; or amortized or hybrid, which use the same network."""
    rounds: int | None = None
    """Of simulating and learning; by default the world's own number. More extends a run."""
    shifts: tuple[str, ...] = ()
    """Shift the network's episodes at random by these."""
    network: str | None = None
    """module:function, which makes a network of your own from the task and nnx.Rngs."""
    seed: int = 0
    out: Path | None = None
    """The run's folder: runs/train-WORLD, or runs/ppo-WORLD, if none is given."""

    def run(self, options: dict[str, Any]) -> None:
        kind, name = "ppo" if self.agent == "ppo" else "train", find_world(self.world).name
        out = self.out or Path("runs", f"{kind}-{name}")
        with progress_bar() as on_progress:
            start_jax()
            from ..training.train import train

            how = self.seed, self.rounds, _split(self.shifts), self.network
            record = train(self.world, out, self.agent, options, *how, on_progress)
        score = "return" if self.agent == "ppo" else "log_density"
        console().print(
            f"Best held-out {score.replace('_', '-')} {record[f'held_out_{score}']:.2f} in "
            f"{record['simulated_steps']:,} simulated steps and "
            f"{record['seconds'] / 60:.1f} minutes; "
            f"it {'has' if record['levelled_off'] else 'has not'} levelled off.\n"
            f"Use it with --weights {out}{f' --network {self.network}' if self.network else ''}"
        )


@dataclass(frozen=True)
class Simulate:
    world: Positional[str]
    episodes: int = 1000
    steps: int | None = None
    """After the first observation. Whole episodes, if none is given."""
    agent: str = "random"
    """Who acts."""
    shift: str = "none"
    seed: int = 0
    out: Path | None = None
    """A new .npz file under runs/, if none is given."""

    def run(self, options: dict[str, Any]) -> None:
        with progress_bar() as on_progress:
            start_jax()
            from ..training.export import simulate, write_archive
            from ..training.outputs import output_folder

            out = self.out or dated_folder("simulate") / "pairs.npz"
            if out.suffix != ".npz":
                raise InputError(f"--out must be a file whose name ends in .npz, not {out}.")
            with output_folder(out.parent, [out.name]):
                how = self.steps, self.agent, self.shift, self.seed, options
                arrays = simulate(self.world, self.episodes, *how, on_progress)
                write_archive(out, arrays)
        console().print(*(f"{name} {array.shape}" for name, array in arrays.items()), sep="\n")
        console().print(f"Wrote {out}")


@dataclass(frozen=True)
class Play:
    world: Positional[str]
    agent: str | None = None
    """The agent to watch. You play, if none is named."""
    shift: str = "none"
    weights: Path | None = None
    """A training run or weights file, in place of the shipped network."""
    network: str | None = None
    """module:function, if the weights are for a network of your own."""
    record: Path | None = None
    """Save one episode as a .gif, .webp or animated .png. An agent's needs no display."""
    steps: int | None = None
    """Stop after this many steps, or at the end of the episode."""
    seed: int = 0

    def run(self, options: dict[str, Any]) -> None:
        with progress_bar():
            start_jax()
            from ..demos.play import Game, PlayPlan

            game = Game(PlayPlan(**vars(self), options=options))
        if (scene := game.run()) is not None:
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
