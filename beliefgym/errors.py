"""The one error that stands for a mistake in what the user gave."""

from collections.abc import Iterable
from difflib import get_close_matches
from math import isfinite
from numbers import Integral, Real


class InputError(ValueError):
    """A name, option, action or file that cannot be used. The message names the cause."""


def require_choice(kind: str, name: object, choices: Iterable[str]) -> None:
    """Refuse a `name` that is not among `choices`, suggesting the nearest one."""
    choices = list(choices)
    if name not in choices:
        nearest = get_close_matches(str(name).lower(), choices, n=1)
        guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise InputError(f"Unknown {kind} {name!r}.{guess} Choose from: {', '.join(choices)}.")


def require_integer(name: str, value: object, low: int, high: int) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def require_number(name: str, value: object, low: float, high: float) -> None:
    """Refuse anything but a finite number from `low` to `high`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)
    if not (is_number and low <= float(value) <= high):  # type: ignore[arg-type]
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def require_seed(seed: object) -> None:
    """Refuse a seed that does not fit a random key."""
    require_integer("seed", seed, 0, 2**63 - 1)
