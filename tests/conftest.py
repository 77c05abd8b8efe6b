import os
from importlib.metadata import version
from pathlib import Path

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# Most of the tests' time is compilation, which XLA's older emitters halve. Later ones lack them.
if version("jaxlib").startswith("0.10."):
    _FLAGS = "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=1"
    os.environ.setdefault("XLA_FLAGS", _FLAGS)

import diagnosis
import jax
import pytest
import toys
from hypothesis import settings

import beliefgym

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

for toy in (*toys.WORLDS, diagnosis.WORLD):
    beliefgym.register(toy)


@pytest.fixture(scope="session", autouse=True)
def _compile_each_program_once(tmp_path_factory):
    """Workers and commands share compiled code, for this run only unless a folder is named."""
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "compiled"
    cache = os.environ.get("JAX_COMPILATION_CACHE_DIR") or cache
    jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache)


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which belong to others and are not in the repository."""
    folder = Path(os.environ.get("BELIEFGYM_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real recordings: set BELIEFGYM_DATA to their folder")
    return folder
