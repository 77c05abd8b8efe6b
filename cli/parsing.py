"""From arguments to a command. A world or a study that is named brings its own options."""

import dataclasses
import sys
from itertools import takewhile
from pkgutil import resolve_name
from typing import Annotated, Any

import tyro

from beliefgym import find_world, worlds
from beliefgym.errors import require_choice

from .commands import Bench, List, Play, Report, RunStudy, Simulate, Train

_COMMANDS: dict[str, Any] = {
    command.__name__.lower(): command for command in (Bench, Report, Train, Simulate, Play, List)
}
_STUDY_ARGUMENTS = {"infer": "FILE...", "replicate": "--data DIR"}


def run_command(name: str, summary: str, arguments: list[str]) -> None:
    if name in _STUDY_ARGUMENTS:
        _run_study(name, summary, arguments)
        return
    # As with `python -m`, the user's own modules are found where the command is run.
    if any(":" in word for word in arguments) and "" not in sys.path:
        sys.path.append("")
    # The value of an option, as in `--out localize`, names no world.
    before = ["", *arguments]
    words = {word for word, last in zip(arguments, before, strict=False) if last != "--out"}
    leading = takewhile(lambda word: not word.startswith("-"), arguments)
    named = [world for world in worlds() if world.name in words]
    named = [] if name == "report" else named + [find_world(w) for w in leading if ":" in w]
    if len(named) == 1:
        command, options = _parse(
            name, summary, _COMMANDS[name], named[0].load("options"), arguments
        )
        usual = vars(type(options)())
        command.run({key: value for key, value in vars(options).items() if value != usual[key]})
    else:
        prog = f"beliefgym {name}"
        tyro.cli(_COMMANDS[name], prog=prog, args=arguments, description=summary).run({})


def _run_study(name: str, summary: str, arguments: list[str]) -> None:
    studies = {kind: target for world in worlds() for kind, target in getattr(world, name).items()}
    kind, *rest = arguments or ["--help"]
    if kind in ("-h", "--help"):
        usage = f"beliefgym {name} {{{','.join(studies)}}} {_STUDY_ARGUMENTS[name]} [--out DIR]"
        print(f"usage: {usage}\n\n{summary}")
        return
    require_choice(f"study to {name}", kind, studies)
    study_class = resolve_name(studies[kind])
    command, study = _parse(f"{name} {kind}", study_class.__doc__, RunStudy, study_class, rest)
    command.run(f"{name}-{kind}", study)


def _parse(
    name: str, summary: str, command: Any, extra: Any, arguments: list[str]
) -> tuple[Any, Any]:
    """Fill two dataclasses from one flat list of options."""
    unprefixed = tyro.conf.arg(name="")
    parts = [("command", Annotated[command, unprefixed]), ("extra", Annotated[extra, unprefixed])]
    both = dataclasses.make_dataclass("Arguments", parts)
    parsed = tyro.cli(both, prog=f"beliefgym {name}", args=arguments, description=summary)
    return parsed.command, parsed.extra
