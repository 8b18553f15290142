"""A linear model as a product of matrices."""

import numpy as np

from ..._model.booster import BoosterBase
from ..._model.learner import margins_of_empty_row
from .graph import Graph
from .inputs import ColumnRules


class LinearModel:
    def __init__(self, booster: BoosterBase, iteration_range: tuple[int, int]) -> None:
        info = booster._engine.info()
        self.outputs = info.outputs
        self.column_rules = ColumnRules(set(), {}, [])
        self._intercept = margins_of_empty_row(booster, iteration_range)
        self._weights = np.array(info.linear_weights).reshape(-1, info.outputs)[:-1]

    def add_to(self, graph: Graph, features: str) -> str:
        """Returns the margins. The sum is in float64, as the engine's is."""
        present = graph.apply("Where", graph.apply("IsNaN", features), np.float32(0), features)
        wide = graph.cast(present, np.float64)
        sums = graph.apply("MatMul", wide, self._weights)
        return graph.apply("Add", graph.cast(sums, np.float32), self._intercept)
