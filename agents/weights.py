"""A network's weights on disk: safetensors, with a record of what they were trained for."""

import json
import os
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from beliefgym import InputError, __version__

Network = TypeVar("Network", bound=nnx.Module)

FORMAT = 1
FILE_NAME = "weights.safetensors"
_RECORD_KEY = "beliefgym"


def save_weights(
    path: Path,
    network: nnx.Module,
    world: str,
    settings: dict[str, Any],
    training: dict[str, Any],
) -> None:
    """Write the weights whole or not at all. `world` is the Gymnasium id, with its version."""
    record = {
        "format": FORMAT,
        "version": __version__,
        "world": world,
        "settings": settings,
        "training": training,
    }
    arrays = {name: np.ascontiguousarray(leaf) for name, leaf in _named(network).items()}
    write_whole(path, save(arrays, {_RECORD_KEY: json.dumps(record)}))


def write_whole(path: Path, content: bytes | memoryview) -> None:
    """Whatever goes wrong, the file is either as it was or complete."""
    unfinished = path.with_name(path.name + ".partial")
    try:
        with unfinished.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. It is as it was.") from None
    finally:
        unfinished.unlink(missing_ok=True)


def weights_file(path: Path) -> Path:
    """A path given as weights may be the file, or the training run that holds it."""
    return path / FILE_NAME if path.is_dir() else path


def read_record(path: Path) -> dict[str, Any]:
    """What a weights file says of itself."""
    try:
        with safe_open(path, "numpy") as file:
            record = json.loads((file.metadata() or {})[_RECORD_KEY])
        is_newer = record["format"] > FORMAT
        if not is_newer:
            _ = record["world"], record["settings"].keys(), record["training"].keys()
    except FileNotFoundError:
        raise InputError(f"There is no weights file {path}.") from None
    except (SafetensorError, OSError):
        raise InputError(f"{path} is cut off, or is not a safetensors file.") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} holds tensors, but not weights that beliefgym wrote.") from None
    if is_newer:
        raise InputError(f"{path} has format {record['format']}. It needs a newer beliefgym.")
    return record


def trained_agent(record: dict[str, Any]) -> str:
    """`ppo`, or `amortized` for the network that it shares with `hybrid`."""
    return record["training"].get("agent", "amortized")


def differences(recorded: dict[str, Any], wanted: dict[str, Any]) -> str:
    """The settings on which the two disagree, in words; empty if there are none."""
    return "; ".join(
        f"{name} is {wanted.get(name)!r} here and {recorded.get(name)!r} there"
        for name in sorted(recorded.keys() | wanted.keys())
        if recorded.get(name) != wanted.get(name)
    )


def load_weights(path: Path, blank: Network, world: str, settings: dict[str, Any]) -> Network:
    """A network shaped like `blank`, which may be abstract, with the file's weights."""
    record = read_record(path)
    if record["world"] != world:
        raise InputError(f"{path} holds weights for {record['world']}, not for {world}.")
    if mismatch := differences(record["settings"], settings):
        raise InputError(
            f"The weights in {path} were trained for other settings: {mismatch}. "
            "Train a network with `beliefgym train` and these options, and give it as the weights."
        )
    with safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    wanted = _named(blank)
    if mismatch := differences(*({n: a.shape for n, a in d.items()} for d in (arrays, wanted))):
        raise InputError(f"The network in {path} has another shape: {mismatch}.")
    if broken := [name for name, array in arrays.items() if not np.isfinite(array).all()]:
        raise InputError(f"{path} has weights that are not finite, in {broken[0]}.")
    definition, state = nnx.split(blank)
    leaves = [jnp.asarray(arrays[name]) for name in wanted]
    return nnx.merge(definition, jax.tree.unflatten(jax.tree.structure(state), leaves))


def _named(network: nnx.Module) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(nnx.to_pure_dict(nnx.state(network)))
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}
