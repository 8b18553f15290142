"""Carrying on from a checkpoint as if training had never stopped."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._native import Score
from ..callback import TrainingCallback
from ..collective import broadcast, get_rank
from ..core import Booster, XGBoostError

_PROGRESS = "hornbeam_progress"


@dataclass(frozen=True)
class Checkpoint:
    """A file that only one job knows of, and which ends with it."""

    path: Path
    interval: int

    def read(self) -> Booster | None:
        """Collective: rank 0's file, if there is one."""
        mine = self.path.read_bytes() if get_rank() == 0 and self.path.exists() else b""
        saved = broadcast(mine, 0)
        return Booster(model_file=bytearray(saved)) if saved else None

    def write(self, model: Booster, progress: Any) -> None:
        if get_rank() == 0:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)  # the folder is shared, and saving keeps the mode
            model.set_attr(**{_PROGRESS: json.dumps(progress)})
            model.save_model(self.path)
            model.set_attr(**{_PROGRESS: None})

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


class Recovery(TrainingCallback):
    """Restores a job's model from its checkpoint, and writes new ones. It is the last callback."""

    _sees_saved_rounds = False

    def __init__(self, checkpoint: Checkpoint | None, is_cancelled: Callable[[], bool]) -> None:
        self._checkpoint = checkpoint
        self._is_cancelled = is_cancelled
        self._saved = checkpoint.read() if checkpoint else None
        self.saved_scores: list[list[Score]] = []  # by round
        if self._saved is not None:
            rounds, history = json.loads(self._saved.attr(_PROGRESS) or "")
            self._saved.set_attr(**{_PROGRESS: None})
            self.saved_scores = [
                [
                    Score(data, metric, history[data][metric][epoch])
                    for data in history
                    for metric in history[data]
                ]
                for epoch in range(rounds)
            ]

    def before_training(self, model: Any) -> Any:
        if self._saved is not None:
            model.load_model(self._saved.save_raw())
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        if self._is_cancelled():
            raise XGBoostError("the job was cancelled")
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        if self._checkpoint and (epoch + 1) % self._checkpoint.interval == 0:
            self._checkpoint.write(model, [epoch + 1, evals_log])
        return False
