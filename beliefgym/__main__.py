"""`python -m beliefgym` is the `beliefgym` command."""

from pkgutil import resolve_name

resolve_name("beliefgym.cli.main:main")()
