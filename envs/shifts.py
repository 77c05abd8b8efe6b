"""Shifts by name, at full strength or milder: `gusts`, or `gusts:0.5`."""

from typing import Any, TypeVar

import jax
import numpy as np

from beliefgym.errors import InputError, require_choice, require_number
from beliefgym.registry import World

AnyTask = TypeVar("AnyTask")


def parse_shift(world: World, shift: str) -> tuple[str, float]:
    """The name, and the severity: 0 is no shift, and 1 is the shift as it is described."""
    name, has_severity, written = str(shift).partition(":")
    require_choice(f"shift of {world.name}", name, world.shift_names)
    try:
        severity = float(written) if has_severity else 1.0
    except ValueError:
        severity = written
    require_number(f"The severity of the shift {name}", severity, 0, 1)
    return name, float(severity)


def apply_shift(world: World, task: Any, shift: str) -> Any:
    name, severity = parse_shift(world, shift)
    if name == "none":
        return task
    shifted = task.shifted(name)
    if severity < 1 and not is_gradual(task, shifted):
        raise InputError(f"The shift {name} is all or nothing, so it takes no severity.")
    return milder(task, shifted, severity)


def is_gradual(task: AnyTask, shifted: AnyTask) -> bool:
    """Whether the shift changes only amounts, and switches nothing on or off."""
    if jax.tree.structure(task) != jax.tree.structure(shifted):
        return False
    return all(
        np.shape(old) == np.shape(new)
        and (np.asarray(old).dtype.kind == "f" or type(old) is int or np.array_equal(old, new))
        for old, new in zip(jax.tree.leaves(task), jax.tree.leaves(shifted), strict=True)
    )


def as_mild_as(task: AnyTask, shifted: AnyTask, severity: float) -> AnyTask:
    """`milder`, or the whole of a shift that is all or nothing."""
    return milder(task, shifted, severity if is_gradual(task, shifted) else 1)


def milder(task: AnyTask, shifted: AnyTask, severity: float) -> AnyTask:
    """With every number that share of the way from the task's to the shifted one's."""

    def between(old: Any, new: Any) -> Any:
        if old is new or np.array_equal(old, new):
            return old
        if isinstance(old, jax.Array):
            return jax.device_put(np.asarray(old) + severity * (np.asarray(new) - np.asarray(old)))
        value = old + severity * (new - old)
        return round(value) if type(old) is int else value

    return shifted if severity == 1 else jax.tree.map(between, task, shifted)
