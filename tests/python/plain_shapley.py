"""Made-up trees, and Shapley values straight from their definition.

A tree is a leaf's value, or a Split. Covers are given for a split's two sides.
"""

import itertools
import json
import math
from typing import Any, NamedTuple

import numpy as np

import hornbeam as hb


class Split(NamedTuple):
    column: int
    test: Any  # a threshold, or the list of categories that go right
    missing_left: bool
    covers: tuple[float, float]
    children: tuple[Any, Any]

    def side_of(self, row):
        value = row[self.column]
        if math.isnan(value):
            return int(not self.missing_left)
        return int(value in self.test if isinstance(self.test, list) else value >= self.test)


def random_tree(random, columns, depth, stop=0.2):
    """Every third column has categories, and some covers are zero."""
    if depth == 0 or random.random() < stop:
        return float(np.float32(random.standard_normal()))
    column = int(random.integers(columns))
    test = float(random.integers(1, 6))
    if column % 3 == 2:
        test = sorted(random.choice([0, 1, 2, 3, 4, 5, 40], 3, replace=False).tolist())
    covers = tuple(random.choice([0, 1e-3, 1, 2, 3, 7, 50], 2).tolist())
    children = tuple(random_tree(random, columns, depth - 1, stop) for _ in range(2))
    return Split(column, test, bool(random.integers(2)), covers, children)


def random_rows(random, rows, columns):
    return random.choice([0, 1, 2, 3, 4, 5, 40, np.nan], (rows, columns)).astype(np.float32)


def _tree_document(number, tree, columns):
    nodes, covers, parents, lefts = [tree], [1.0], [2**31 - 1], []
    for index, node in enumerate(nodes):
        lefts.append(len(nodes) if isinstance(node, Split) else -1)
        if isinstance(node, Split):
            nodes += node.children
            covers += node.covers
            parents += [index, index]
    splits = [n if isinstance(n, Split) else Split(0, n, False, (), ()) for n in nodes]
    sets = {index: s.test for index, s in enumerate(splits) if isinstance(s.test, list)}
    sizes = [len(codes) for codes in sets.values()]
    return {
        "id": number,
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(columns),
            "num_nodes": str(len(nodes)),
            "size_leaf_vector": "1",
        },
        "left_children": lefts,
        "right_children": [left + (left > 0) for left in lefts],
        "parents": parents,
        "split_indices": [s.column for s in splits],
        "split_conditions": [0.0 if i in sets else float(s.test) for i, s in enumerate(splits)],
        "split_type": [int(index in sets) for index in range(len(nodes))],
        "default_left": [int(s.missing_left) for s in splits],
        "sum_hessian": [float(cover) for cover in covers],
        "base_weights": [0.0] * len(nodes),
        "loss_changes": [0.0] * len(nodes),
        "categories": [code for codes in sets.values() for code in codes],
        "categories_nodes": list(sets),
        "categories_segments": [0, *itertools.accumulate(sizes)][:-1],
        "categories_sizes": sizes,
    }


def booster_of(trees, columns, **params):
    """Its intercept is 0."""
    model = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "tree_info": [0] * len(trees),
        "trees": [_tree_document(number, tree, columns) for number, tree in enumerate(trees)],
    }
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": {"base_score": "0", "num_class": "0", "num_feature": str(columns)},
        "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    document = json.dumps({"learner": learner, "version": [3, 0, 0]})
    booster = hb.Booster(model_file=document.encode())
    booster.set_param(params)
    return booster


def worths(tree, row, present, other=None):
    """The value of each coalition, a row of `present`, with `other` or the covers filling in."""
    if not isinstance(tree, Split):
        return np.full(len(present), tree)
    below = [worths(child, row, present, other) for child in tree.children]
    if other is not None:
        absent = below[tree.side_of(other)]
    else:
        absent = np.average(below, axis=0, weights=tree.covers if sum(tree.covers) else None)
    return np.where(present[:, tree.column], below[tree.side_of(row)], absent)


def shapley(trees, row, background=(None,), players=None):
    """The values with the bias last, and the matrix of interactions.

    `players` gives each column's player, if some columns are present or absent together.
    """
    players = list(players or range(len(row)))
    count = max(players) + 1
    masks = np.arange(2**count)
    present = (masks[:, None] >> np.arange(count)) & 1 == 1
    known = present[:, players]
    worth = sum(worths(tree, row, known, other) for tree in trees for other in background)
    worth = worth / len(background)
    sizes = present.sum(axis=1)

    def weighted(gains, without, among):
        ways = np.array([among * math.comb(among - 1, size) for size in range(among)])
        return (gains[without] / ways[sizes[without]]).sum()

    values = np.append(np.zeros(count), worth[0])
    pairs = np.zeros((count + 1, count + 1))
    for i in range(count):
        gains = worth[masks | 1 << i] - worth
        values[i] = weighted(gains, ~present[:, i], count)
        for j in range(i):
            neither = ~present[:, i] & ~present[:, j]
            both = weighted(gains[masks | 1 << j] - gains, neither, count - 1)
            pairs[i, j] = pairs[j, i] = both / 2
    return values, pairs + np.diag(values - pairs.sum(axis=1))
