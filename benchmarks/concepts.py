"""One-shot categories with a learnt metric, and the speed of a concept's tree and queries.

python benchmarks/concepts.py
"""

import time

import numpy as np
from timing import seconds_each

from beliefgym.demos.concepts import generated_categories
from beliefgym.world_models.concepts import Categories, generalise, grow_trees


def one_shot(seed: int) -> tuple[float, float, float]:
    """Error rates among 20 held-out categories, each known from one example."""
    examples, labels, _ = generated_categories(np.random.default_rng(seed))
    is_known = labels % 10 < 6
    known, new = examples[is_known], examples[~is_known].reshape(20, -1, examples.shape[1])
    firsts, tests, truth = (
        new[:, 0],
        np.concatenate(new[:, 1:]),
        np.arange(20).repeat(new.shape[1] - 1),
    )
    model = Categories(known, labels[is_known])
    ours = np.argmax([model.log_density(first, tests) for first in firsts], 0)
    within = np.sqrt(known.reshape(30, -1, known.shape[1]).var(1).mean(0))
    nearest = [
        np.linalg.norm((tests[:, None] - firsts) / unit, axis=-1).argmin(1) for unit in (1, within)
    ]
    return tuple(np.mean(guess != truth) for guess in (ours, *nearest))


if __name__ == "__main__":
    ours, plain, scaled = np.mean([one_shot(seed) for seed in range(1, 11)], 0)
    print(
        f"one-shot errors: {ours:.1%}; nearest neighbour {plain:.1%}, "
        f"or {scaled:.1%} with one learnt scale a feature"
    )
    for things in (1000, 5000):
        table, started = np.random.default_rng(0).normal(size=(things, 100)), time.perf_counter()
        trees = grow_trees(table)
        built = time.perf_counter() - started
        query = seconds_each({"": lambda trees=trees: generalise(trees, [1, 5, 9])})[""]
        print(
            f"{things:,} things by 100 features: 16 trees in {built:.1f} s, "
            f"a query in {1e3 * query:.1f} ms"
        )
