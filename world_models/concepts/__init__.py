"""Small models of learning from few examples, each of use on its own."""

from .categories import Categories
from .coincidence import cluster_evidence, generalise, predicted_total, size_principle
from .induction import along_chain, over_plane, over_tree, through_web
from .overhypotheses import Bags, shape_bias
from .structures import Tree, grow_tree, grow_trees, lay_out

__all__ = [
    "Bags",
    "Categories",
    "Tree",
    "along_chain",
    "cluster_evidence",
    "generalise",
    "grow_tree",
    "grow_trees",
    "lay_out",
    "over_plane",
    "over_tree",
    "predicted_total",
    "shape_bias",
    "size_principle",
    "through_web",
]
