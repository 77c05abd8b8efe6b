"""Each small model of learning from few examples, in a plot of its own.

python -m beliefgym.demos.concepts [--out concepts.png]
"""

from pathlib import Path

import numpy as np
import tyro
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from ..training.outputs import require_unused
from ..world_models import concepts

ANIMALS = "poodle", "shepherd", "wolf", "cat", "lion", "cow", "horse", "salmon"
TRAITS = np.array(
    [
        (1, 1, 0.1, 0, 1),
        (1, 1, 0.4, 0, 1),
        (1, 0.6, 0.5, 0, 1),
        (0.4, 0.8, 0, 0, 1),
        (0.3, 0.2, 0.7, 0, 1),
        (-1, 1, 1, 0, -1),
        (-1, 0.9, 0.9, 0, -0.7),
        (0, -1, 0, 2, 0.5),
    ]
)


def generated_categories(rng: np.random.Generator, features: int = 24) -> tuple[np.ndarray, ...]:
    """Examples, and their categories and super-categories, each with a few steady features."""
    spreads = np.where(rng.random((5, 1, 1, features)) < 0.3, 0.15, 1.2) * rng.lognormal(
        0, 0.2, features
    )
    means = rng.normal(0, 0.7, (5, 1, 1, features)) + rng.normal(0, 0.6, (5, 10, 1, features))
    examples = means + spreads * rng.normal(size=(5, 10, 12, features))
    return examples.reshape(-1, features), np.arange(50).repeat(12), np.arange(5).repeat(120)


def _bars(axis: Axes, title: str, names: list[str], **series: list) -> None:
    for index, (label, values) in enumerate(series.items()):
        places = np.arange(len(names)) + 0.8 * (index + 0.5) / len(series) - 0.4
        axis.bar(places, values, 0.8 / len(series), label=label.replace("_", " "))
    axis.set_xticks(range(len(names)), names, rotation=30 * (len(names) > 4), fontsize=9)
    axis.set(title=title, ylim=(0, 1.25), yticks=[0, 0.5, 1])
    if len(series) > 1:
        axis.legend(frameon=False, ncols=2, fontsize=9)


def words(axis: Axes) -> None:
    trees = concepts.grow_trees(TRAITS)
    one, three = (list(concepts.generalise(trees, [0] * count)) for count in (1, 3))
    _bars(axis, "What a new word names", list(ANIMALS), one_poodle=one, three_poodles=three)


def clusters(axis: Axes) -> None:
    rng, counts = np.random.default_rng(0), range(13)
    scattered, near = rng.random((40, 2)), rng.normal(0.6, 0.04, (12, 2))
    axis.plot(
        counts,
        [concepts.cluster_evidence(np.vstack([scattered[n:], near[:n]])) for n in counts],
        "o-",
    )
    axis.set(
        title="A hidden cluster", xlabel="of 40 points, those in it", ylabel="log Bayes factor"
    )


def totals(axis: Axes) -> None:
    priors = {
        "power law": lambda total: -1.5 * np.log(total),
        "Gaussian": lambda total: stats.norm.logpdf(total, 75, 16),
        "Erlang": lambda total: stats.gamma.logpdf(total, 2, scale=25),
        "empirical": [30, 35, 40, 45, 60, 60, 65, 120],
    }
    for name, prior in priors.items():
        axis.plot([concepts.predicted_total(max(t, 1), prior) for t in range(100)], label=name)
    axis.set(title="The total of something part-way", xlabel="so far", ylabel="predicted")
    axis.legend(frameon=False, fontsize=9)


def marbles(axis: Axes) -> None:
    for name, bags in {
        "each of one colour": [(20, 0), (0, 20)],
        "each mixed": [(9, 11), (11, 9)],
    }.items():
        chances = [
            concepts.Bags(np.tile(bags, (n, 1))).next_colour(np.array([1, 0]))[0] for n in range(9)
        ]
        axis.plot(2 * np.arange(9), chances, "o-", label=name)
    axis.set(title="After one black marble", xlabel="bags seen before", ylabel="chance of another")
    axis.legend(frameon=False, fontsize=9)


def shapes(axis: Axes) -> None:
    named = np.array([[(word, 2 * word + n, 2 * word + n) for n in range(2)] for word in range(4)])
    choices = np.where(np.eye(3), 8, 9)
    before, after = (
        list(concepts.shape_bias(seen, np.full(3, 8), choices)) for seen in (named[:0], named)
    )
    _bars(
        axis,
        "Which match a new word names",
        ["shape", "colour", "texture"],
        at_first=before,
        after_four_pairs=after,
    )


def categories(axis: Axes) -> None:
    examples, labels, groups = generated_categories(np.random.default_rng(0))
    is_known = (labels % 10 < 6) & (groups < 4)
    model = concepts.Categories(examples[is_known], labels[is_known])
    novelty = [
        np.mean(
            [model.belonging(each)[-1] for each in examples[~is_known & (groups == group)][:30]]
        )
        for group in range(5)
    ]
    _bars(
        axis, "One example is of a wholly new kind", ["A", "B", "C", "D", "E (new)"], chance=novelty
    )


def tree_and_plane(axis: Axes) -> None:
    tree, places, each = concepts.grow_tree(TRAITS), concepts.lay_out(TRAITS), range(len(ANIMALS))
    by_tree = [concepts.over_tree(tree, [2], [animal]) for animal in each]
    by_plane = [concepts.over_plane(places, [2], [animal]) for animal in each]
    _bars(axis, "Wolves have it. Who else?", list(ANIMALS), tree=by_tree, plane=by_plane)


def chain_and_web(axis: Axes) -> None:
    bites, eats = np.array([1, 4, 5, 0, 6, 2, 3, 0]), np.eye(3, k=-1, dtype=bool)
    chances = [concepts.along_chain(bites, [a], [b]) for a, b in ((0, 1), (1, 0))]
    chances += [concepts.through_web(eats, [a], [b]) for a, b in ((0, 1), (1, 0))]
    names = ["poodle to\nshepherd", "shepherd\nto poodle", "salmon\nto bear", "bear to\nsalmon"]
    _bars(axis, "Biting through wire, and a disease", names, chance=chances)


def main(out: Path = Path("concepts.png")) -> None:
    require_unused(out.parent, [out.name])
    figure = Figure((15, 6.8), dpi=90, layout="constrained")
    panels = words, clusters, totals, marbles, shapes, categories, tree_and_plane, chain_and_web
    for axis, draw in zip(figure.subplots(2, 4).flat, panels, strict=True):
        draw(axis)
        axis.spines[["top", "right"]].set_visible(False)
    figure.savefig(out)


if __name__ == "__main__":
    tyro.cli(main)
