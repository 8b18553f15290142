"""A model's trees as the attributes of ONNX's TreeEnsemble."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._model.booster import BoosterBase
from ..._model.learner import forest_in, margins_of_empty_row, objective_of
from ..._native import Link, XGBoostError
from .graph import Graph
from .inputs import ColumnRules

# The operator's codes for the test at a node.
_AT_MOST, _BELOW, _MEMBER = 0, 1, 6
_TENSORS = ("leaf_weights", "membership_values", "nodes_modes", "nodes_splits")
# ONNX Runtime loads a tree by recursion, and crashes on one that is several times as deep.
_GREATEST_DEPTH = 10_000

_FLOAT64_LINKS = (Link.IDENTITY, Link.LOG, Link.SORTED)

_Arrays = dict[str, np.ndarray]


class Forest:
    def __init__(self, booster: BoosterBase, iteration_range: tuple[int, int]) -> None:
        # The engine checks the range, by the rules of `predict`.
        no_rows = np.empty((0, booster.num_features()))
        booster.inplace_predict(no_rows, iteration_range=iteration_range)
        if (depth := booster._engine.forest_size()[2]) > _GREATEST_DEPTH:
            raise XGBoostError(f"a tree is {depth:,} deep, but to_onnx takes {_GREATEST_DEPTH:,}")
        # A file may hold one round more than its model, so the model is cut and not the file.
        first, end = iteration_range[0], iteration_range[1] or booster.num_boosted_rounds()
        whole = json.loads((booster[first:end] if first < end else booster).save_raw("json"))
        document = whole.get("model", whole)  # Hornbeam's own layout wraps XGBoost's
        learner = document["learner"]
        model = forest_in(document)
        weights = learner["gradient_booster"].get("weight_drop") or [1] * len(model["trees"])
        trees = list(zip(model["trees"], model["tree_info"], weights))
        left_out = 0 if first < end else model["iteration_indptr"][booster.num_boosted_rounds()]
        self._trees = trees[left_out:]
        # The file's last round adds the offsets of large labels, but only in float32.
        self.offsets = None
        offsets = learner["attributes"].get("hornbeam_offsets")
        if offsets and first < end and objective_of(booster).link in _FLOAT64_LINKS:
            self.offsets = np.array(offsets.split(","), np.float64)
            self._trees = trees[: model["iteration_indptr"][-2]]
        categorical = {
            tree["split_indices"][node]
            for tree, _, _ in self._trees
            for node in tree["categories_nodes"]
        }
        ranked = {each["column"]: _edges(each) for each in whole.get("ranked_columns", ())}
        self.column_rules = ColumnRules(categorical, ranked, whole.get("statistics", []))

        # A copy with no trees turns the base score into a margin just as the engine does.
        model |= {"trees": [], "tree_info": [], "iteration_indptr": [0]}
        model["gbtree_model_param"]["num_trees"] = "0"
        learner["gradient_booster"] = {"name": "gbtree", "model": model}
        self._intercept = margins_of_empty_row(
            BoosterBase(model_file=json.dumps(document).encode())
        )
        self.outputs = len(self._intercept)

    def add_to(self, graph: Graph, features: str) -> str:
        """Returns the margins, which are float64 if there are offsets."""
        parts = defaultdict(list)
        splits = leaves = 0
        for shape, output, values in self._scalar_trees():
            children = _children(shape, splits, leaves)
            if children["nodes_truenodeids"][0] == children["nodes_falsenodeids"][0]:
                # ONNX Runtime 1.23 takes a root for a leaf if its children have the same number,
                # even if one is a split. An unused leaf moves the other's number on.
                children = _children(shape, splits, leaves + 1)
                values = np.insert(values, 0, 0)
            own = children | {
                "tree_roots": np.array([splits]),
                "leaf_weights": values,
                "leaf_targetids": np.full(len(values), output),
            }
            for name, array in (shape | own).items():
                parts[name].append(array)
            splits, leaves = splits + len(shape["nodes_modes"]), leaves + len(values)
        arrays = {name: np.concatenate(each) for name, each in parts.items()}
        attributes: dict[str, Any] = {
            name: graph.tensor(array) if name in _TENSORS else array
            for name, array in arrays.items()
            if len(array) > 0
        }
        sums = graph.apply("TreeEnsemble", features, n_targets=self.outputs, **attributes)
        if self.offsets is None:
            return sums
        return graph.apply("Add", graph.cast(sums, np.float64), self.offsets)

    def _scalar_trees(self) -> Iterator[tuple[_Arrays, int, np.ndarray]]:
        """Each tree's splits, output and leaf values. An ONNX leaf adds to only one output."""
        # The intercept comes first, so that the sum runs in the engine's order.
        for output, value in enumerate(self._intercept):
            yield _splits(_STUMP), output, np.full(2, value)
        for tree, first_output, weight in self._trees:
            values = _leaf_values(tree) * np.float32(weight)
            if len(values) == 1:
                tree, values = _STUMP, values.repeat(2, axis=0)
            shape = _splits(tree)
            for output, column in enumerate(values.T, first_output):
                yield shape, output, column


# Stands for a lone leaf. ONNX Runtime misreads the form that ONNX gives one, a split with the same
# leaf on both sides.
_STUMP = {
    "left_children": [1, -1, -1],
    "right_children": [2, -1, -1],
    "split_indices": [0, 0, 0],
    "split_conditions": [0, 0, 0],
    "split_type": [0, 0, 0],
    "default_left": [0, 0, 0],
    "categories": [],
    "categories_sizes": [],
}


def _edges(ranked: dict[str, Any]) -> np.ndarray:
    return np.array(ranked["edges"].split(",") if "edges" in ranked else [], np.float64)


def _children(shape: _Arrays, first_split: int, first_leaf: int) -> _Arrays:
    """Each split's two children, by their numbers in the whole forest."""
    return {
        f"nodes_{side}nodeids": shape[f"nodes_{side}nodeids"]
        + np.where(shape[f"nodes_{side}leafs"], first_leaf, first_split)
        for side in ("true", "false")
    }


def _leaf_values(tree: dict[str, Any]) -> np.ndarray:
    """A row for each node that is no split."""
    is_leaf = np.array(tree["left_children"]) < 0
    if "leaf_weights" in tree:
        return np.array(tree["leaf_weights"], dtype=np.float32).reshape(is_leaf.sum(), -1)
    return np.array(tree["split_conditions"], dtype=np.float32)[is_leaf, np.newaxis]


def _splits(tree: dict[str, Any]) -> _Arrays:
    """The splits of a tree of a model file. Splits and leaves are each numbered from 0."""
    is_leaf = np.array(tree["left_children"]) < 0
    numbers = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1

    def field(name: str, dtype: type = np.int64) -> np.ndarray:
        return np.array(tree[name], dtype=dtype)[~is_leaf]

    # A member of a set goes right, and a value below a threshold goes left.
    is_set = field("split_type", bool)
    left, right = field("left_children"), field("right_children")
    true, false = np.where(is_set, right, left), np.where(is_set, left, right)
    # The engine counts infinite values as the largest finite ones.
    thresholds = field("split_conditions", np.float32)
    thresholds[thresholds == np.finfo(np.float32).min] = -np.inf
    comparisons = np.where(thresholds == np.inf, _AT_MOST, _BELOW)
    ends = np.cumsum(tree["categories_sizes"], dtype=np.int64)
    return {
        "nodes_featureids": field("split_indices"),
        "nodes_modes": np.where(is_set, _MEMBER, comparisons).astype(np.uint8),
        "nodes_splits": np.where(is_set, np.float32(0), thresholds),
        "nodes_missing_value_tracks_true": field("default_left", bool) != is_set,
        "nodes_truenodeids": numbers[true],
        "nodes_trueleafs": is_leaf[true],
        "nodes_falsenodeids": numbers[false],
        "nodes_falseleafs": is_leaf[false],
        "membership_values": np.insert(np.array(tree["categories"], np.float32), ends, np.nan),
    }
