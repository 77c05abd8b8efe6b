"""Parse the command line and run a command. JAX is imported only once a command needs it."""

import dataclasses
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Annotated, Any

import tyro

from beliefgym import InputError, __version__, worlds
from beliefgym.errors import require_choice

from .commands import Bench, Infer, List, Play, Train

_COMMANDS: dict[str, Any] = {
    "bench": Bench,
    "train": Train,
    "play": Play,
    "infer": Infer,
    "list": List,
}
_HELP_FLAGS = ("-h", "--help")


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        _run(list(sys.argv[1:] if arguments is None else arguments))
    except (InputError, OSError) as error:
        print(f"beliefgym: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("beliefgym: interrupted", file=sys.stderr)
        sys.exit(130)


def _run(arguments: list[str]) -> None:
    name, *rest = arguments or ["--help"]
    if name in _HELP_FLAGS:
        print(_overview())
        return
    if name == "--version":
        print(f"beliefgym {__version__}")
        return
    require_choice("command", name, _COMMANDS)

    # A world or a study that is named brings its own options, and they show in the help.
    named = [world for world in worlds() if world.name in rest]
    if name == "infer":
        studies = {kind: target for world in worlds() for kind, target in world.infer.items()}
        if not rest or rest[0] in _HELP_FLAGS:
            print(
                f"usage: beliefgym infer {{{','.join(studies)}}} FILE... [--out DIR]\n\n{Infer.__doc__}"
            )
            return
        kind, *rest = rest
        require_choice("kind of inference", kind, studies)
        command, study = _parse(f"infer {kind}", Infer, resolve_name(studies[kind]), rest)
        command.run(kind, study)
    elif name != "list" and len(named) == 1:
        command, options = _parse(name, _COMMANDS[name], named[0].load("options"), rest)
        command.run(_changed(options))
    else:
        tyro.cli(_COMMANDS[name], prog=f"beliefgym {name}", args=rest).run({})


def _parse(name: str, command: Any, extra: Any, arguments: list[str]) -> tuple[Any, Any]:
    """Fill two dataclasses from one flat list of options."""
    unprefixed = tyro.conf.arg(name="")
    parts = [("command", Annotated[command, unprefixed]), ("extra", Annotated[extra, unprefixed])]
    both = dataclasses.make_dataclass("Arguments", parts)
    description = (extra if command is Infer else command).__doc__
    parsed = tyro.cli(both, prog=f"beliefgym {name}", args=arguments, description=description)
    return parsed.command, parsed.extra


def _changed(options: Any) -> dict[str, Any]:
    given, usual = vars(options), vars(type(options)())
    return {name: value for name, value in given.items() if value != usual[name]}


def _overview() -> str:
    lines = [f"  {name:6} {command.__doc__.splitlines()[0]}" for name, command in _COMMANDS.items()]
    return "\n".join(
        [
            "usage: beliefgym COMMAND [OPTIONS]\n",
            "Compare online Bayesian inference with networks trained to invert the same models.\n",
            *lines,
            "\n`beliefgym COMMAND --help` lists a command's options. Name a world to see its own too.",
        ]
    )
