"""A tree and a plane of things, from a table of their features. A blank cell is NaN."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

Table = Float[np.ndarray, "things features"]


class Tree(NamedTuple):
    """The first nodes are the things, and the last is the root. Each branch is a run of `order`."""

    merges: Float[np.ndarray, "things-1 4"]
    """As `scipy.cluster.hierarchy` gives and draws them."""
    heights: Float[np.ndarray, " nodes"]
    """From 0 at the things to 1 at the root."""
    parents: Int[np.ndarray, " nodes"]
    order: Int[np.ndarray, " things"]
    starts: Int[np.ndarray, " nodes"]
    sizes: Int[np.ndarray, " nodes"]

    @classmethod
    def of(cls, merges: Float[np.ndarray, "things-1 4"]) -> "Tree":
        count, order, children = len(merges) + 1, leaves_list(merges), merges[:, :2].astype(int)
        parents, starts = np.full(2 * count - 1, 2 * count - 2), np.zeros(2 * count - 1, int)
        parents[children], starts[order] = np.arange(count, 2 * count - 1)[:, None], range(count)
        for node, (left, _) in enumerate(children, count):
            starts[node] = starts[left]
        heights = np.append(np.zeros(count), (merges[:, 2] + 1e-12) / (merges[-1, 2] + 1e-12))
        sizes = np.append(np.ones(count), merges[:, 3]).astype(int)
        return cls(merges, heights, parents, order, starts, sizes)

    @property
    def lengths(self) -> Float[np.ndarray, " nodes"]:
        """Of the branch above each node."""
        return self.heights[self.parents] - self.heights


def squared_distances(
    table: Table, weights: np.ndarray | float = 1.0
) -> Float[np.ndarray, "things things"]:
    """The mean over the features that both have. With none in common, the mean of all pairs."""
    is_known = np.isfinite(table)
    middles = np.where(is_known, table, 0).sum(0) / np.maximum(is_known.sum(0), 1)
    values, known = np.where(is_known, table - middles, 0.0), is_known * weights * 1.0
    own, shared = values**2 @ known.T, known @ is_known.T
    means = (own + own.T - 2 * (values * weights) @ values.T).clip(0) / np.maximum(shared, 1e-12)
    means = np.where(
        shared > 0, means, means.sum() / max(np.count_nonzero(np.tril(shared, -1)) * 2, 1)
    )
    np.fill_diagonal(means, 0)
    return (means + means.T) / 2


def grow_tree(table: Table, weights: np.ndarray | float = 1.0) -> Tree:
    """By average linkage of squared distances, which grow with time as features drift apart."""
    return Tree.of(linkage(squareform(squared_distances(table, weights), checks=False), "average"))


def grow_trees(table: Table, count: int = 16, seed: int = 0) -> list[Tree]:
    """The tree, and others with the features weighed at random: a Bayesian bootstrap of it."""
    weights = np.random.default_rng(seed).exponential(size=(count - 1, table.shape[1]))
    return [grow_tree(table), *(grow_tree(table, each) for each in weights)]


def lay_out(table: Table) -> Float[np.ndarray, "things 2"]:
    """Classical scaling, to a root-mean-square distance of one from the middle."""
    products = -squared_distances(table) / 2
    products += products.mean() - products.mean(0) - products.mean(1, keepdims=True)
    values, vectors = np.linalg.eigh(products)
    places = vectors[:, :-3:-1] * np.sqrt(values[:-3:-1].clip(0))
    return places / np.sqrt((places**2).sum(1).mean() + 1e-300)
