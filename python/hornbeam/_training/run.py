"""The engine's training run, for boosters and for Python's objectives and metrics."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from .. import _native
from .._base.environment import current_environment
from ..core import Booster, DMatrix

# Both take predictions and their matrix. A metric returns (name, value) or a list of such pairs.
CustomMetric: TypeAlias = Callable[[Any, DMatrix], Any]
CustomObjective: TypeAlias = Callable[[Any, DMatrix], tuple[Any, Any]]
Evals: TypeAlias = Sequence[tuple[DMatrix, str]]


class Run:
    """Boosters that train in step, each with its training matrix and its evaluation sets."""

    def __init__(
        self,
        members: list[tuple[Booster, DMatrix, Evals]],
        metric: CustomMetric | None,
        output_margin: bool,
    ) -> None:
        self._members = members
        self._engines = [booster._in_run(dtrain, evals) for booster, dtrain, evals in members]
        self.hooks = _native.RunHooks()
        if metric is not None:
            self.hooks.score_member = lambda at, _: members[at][0]._custom_scores(
                members[at][2], metric, output_margin
            )

    def evaluate(self) -> list[_native.Score]:
        return _native.evaluate(self._engines, self.hooks, current_environment())

    def train(
        self, rounds: int, obj: CustomObjective | None, saved: Sequence[list[_native.Score]]
    ) -> None:
        members = self._members  # a hook that held `self` would keep it from being freed
        if obj is not None:
            self.hooks.add_round = lambda at: members[at][0].update(members[at][1], 0, obj)
        _native.train(self._engines, rounds, self.hooks, saved, current_environment())
