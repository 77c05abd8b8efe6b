"""A fork leaves JAX's threads behind, and the child would wait for them for ever."""

import os
import sys

from .errors import InputError

_is_stranded = False


def _note_fork() -> None:
    global _is_stranded
    backends = sys.modules.get("jax._src.xla_bridge")
    _is_stranded = backends is not None and backends.backends_are_initialized()


def refuse_forked_jax() -> None:
    if _is_stranded:
        raise InputError(
            "This process was forked after JAX had started, and JAX would hang in it. Use "
            "gymnasium.make_vec in its default mode, which is also far faster; or give "
            "AsyncVectorEnv context='spawn', or SubprocVecEnv start_method='spawn'."
        )


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_note_fork)
