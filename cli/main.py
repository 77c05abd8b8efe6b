"""The entry point. It imports a command's parser, and later JAX, only once they are needed."""

import os
import sys
import threading
from collections.abc import Sequence

from beliefgym import InputError, __version__
from beliefgym.errors import require_choice

_COMMANDS = {
    "bench": "Compare agents, and write results.csv and report.html.",
    "report": "Merge or compare the results of several benchmarks.",
    "train": "Train a world's network on its own simulations, or ppo; or resume a run.",
    "simulate": "Write pairs of hidden states and observations, for other tools.",
    "play": "Play a world, or watch an agent, with the belief drawn beside the truth.",
    "infer": "Run a world's model on your own recordings.",
    "replicate": "Run a published study, and put our figures beside the paper's.",
    "list": "List the worlds, with their shifts, agents and studies.",
}


def main(arguments: Sequence[str] | None = None) -> None:
    status = 0
    try:
        _run(list(sys.argv[1:] if arguments is None else arguments))
    except (InputError, OSError) as error:
        print(f"beliefgym: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt as advice:
        print(f"beliefgym: interrupted{advice}", file=sys.stderr)
        status = 130
    if arguments is None:
        _abandon_threads(status)
    if status:
        sys.exit(status)


def _abandon_threads(status: int) -> None:
    """A compilation cannot be stopped, and Python would wait for it, for up to a minute."""
    if sum(not thread.daemon for thread in threading.enumerate()) > 1:
        sys.stdout.flush()
        os._exit(status)


def _run(arguments: list[str]) -> None:
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help"):
        print(_overview())
        return
    if name == "--version":
        print(f"beliefgym {__version__}")
        return
    require_choice("command", name, _COMMANDS)

    from .parsing import run_command

    run_command(name, _COMMANDS[name], rest)


def _overview() -> str:
    lines = [f"  {name:9} {summary}" for name, summary in _COMMANDS.items()]
    return "\n".join(
        [
            "usage: beliefgym COMMAND [OPTIONS]\n",
            "Compare online Bayesian inference with networks trained to invert the same models.\n",
            *lines,
            "\n`beliefgym COMMAND --help` lists its options. Name a world to see the world's too.",
        ]
    )
