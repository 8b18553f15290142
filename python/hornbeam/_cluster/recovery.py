"""Carrying on from a checkpoint as if training had never stopped."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..callback import CallbackContainer, EvaluationMonitor, TrainingCallback, TrainingCheckPoint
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


class JobCallbacks(TrainingCallback):
    """Runs a job's callbacks, which see one unbroken run of epochs and scores.

    After a restart they are taken through the epochs done so far, so that they regain their state.
    """

    def __init__(
        self,
        callbacks: Sequence[TrainingCallback],
        checkpoint: Checkpoint | None,
        is_cancelled: Callable[[], bool],
    ) -> None:
        self._callbacks = callbacks
        self._checkpoint = checkpoint
        self._is_cancelled = is_cancelled
        self._saved = checkpoint.read() if checkpoint else None
        self.rounds_done = 0
        self._saved_history: Any = {}
        if self._saved is not None:
            self.rounds_done, self._saved_history = json.loads(self._saved.attr(_PROGRESS) or "")
            self._saved.set_attr(**{_PROGRESS: None})
        self.history: Any = {}

    def _record(self, scores: Any, position: int) -> None:
        for data_name, metrics in scores.items():
            for metric, values in metrics.items():
                self.history.setdefault(data_name, {}).setdefault(metric, []).append(
                    values[position]
                )

    def before_training(self, model: Any) -> Any:
        model = CallbackContainer(self._callbacks).before_training(model)
        if self._saved is None:
            return model
        model.load_model(self._saved.save_raw())
        stateful = [
            callback
            for callback in self._callbacks
            if not isinstance(callback, EvaluationMonitor | TrainingCheckPoint)
        ]
        for epoch in range(self.rounds_done):
            for callback in stateful:
                callback.before_iteration(model, epoch, self.history)
            self._record(self._saved_history, epoch)
            for callback in stateful:
                callback.after_iteration(model, epoch, self.history)
        return model

    def after_training(self, model: Any) -> Any:
        return CallbackContainer(self._callbacks).after_training(model)

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        if self._is_cancelled():
            raise XGBoostError("the job was cancelled")
        epoch += self.rounds_done
        return any(each.before_iteration(model, epoch, self.history) for each in self._callbacks)

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        epoch += self.rounds_done
        self._record(evals_log, -1)
        stop = any(each.after_iteration(model, epoch, self.history) for each in self._callbacks)
        if self._checkpoint and not stop and (epoch + 1) % self._checkpoint.interval == 0:
            self._checkpoint.write(model, [epoch + 1, self.history])
        return stop
