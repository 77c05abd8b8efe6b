"""The rules that keep the folders apart and the package whole."""

import ast
import importlib
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import beliefgym

ROOT = Path(__file__).parents[1]
LAYERS = ["beliefgym", "world_models", "envs", "agents", "training", "demos", "cli"]


def sources(layer):
    return sorted((ROOT / layer).rglob("*.py"))


def imported(path):
    """The first name of everything that a file imports, with the package's own name taken off."""
    package = list(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.removeprefix("beliefgym.").split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            yield [*base, *(node.module or "").removeprefix("beliefgym.").split(".")][0]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_those_before_it(layer):
    forbidden = set(LAYERS[LAYERS.index(layer) + 1 :])
    forbidden |= {
        "beliefgym": {"jax", "flax"},
        "world_models": {"pygame", "pathlib", "gymnasium"},
    }.get(layer, set())
    assert {
        str(path): used for path in sources(layer) if (used := forbidden & set(imported(path)))
    } == {}


def test_only_the_registry_names_a_world():
    names = {world.name for world in beliefgym.worlds()}
    # One is a showcase of a world, and the other reads a table with a column called "tower".
    excused = {ROOT / "demos/wrong_room.py", ROOT / "training/studies/towers/heavier.py"}
    for path in {path for layer in LAYERS[1:] for path in sources(layer)} - excused:
        strings = {
            node.value
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.Constant)
        }
        assert not names & strings, path


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"][
        "packages"
    ]
    folders = {
        path.parent.relative_to(ROOT).parts for layer in LAYERS[1:] for path in sources(layer)
    }
    assert set(listed) == {"beliefgym"} | {".".join(("beliefgym", *parts)) for parts in folders}


@pytest.mark.parametrize(
    "module",
    ["", ".envs", ".agents", ".world_models", ".world_models.inference", ".training.bench"],
)
def test_every_public_name_is_in_the_reference(module):
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    section = reference.split(f"## `beliefgym{module}`")[1].split("\n## ")[0]
    names = importlib.import_module(f"beliefgym{module}").__all__
    assert [name for name in names if not re.search(rf"`{name}\b", section)] == []


def as_case(page):
    """These pages' examples compile much."""
    marks = pytest.mark.slow if page.stem in ("blocks", "python", "sentences", "tutorial") else []
    return pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize(
    "page", [*map(as_case, [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])]
)
def test_a_pages_links_lead_somewhere_and_its_examples_run(page):
    text = page.read_text("utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    names = {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)


@pytest.mark.slow
def test_no_import_starts_jax():
    """A process could not be forked afterwards, nor be kept to one core."""
    script = """
import importlib, pkgutil
from jax._src.xla_bridge import backends_are_initialized
for layer in ("world_models", "envs", "agents", "training"):
    package = importlib.import_module(f"beliefgym.{layer}")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
        assert not backends_are_initialized(), module.name
"""
    subprocess.run([sys.executable, "-c", script], check=True)
