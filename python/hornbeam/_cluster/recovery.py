"""Carrying on from a checkpoint as if training had never stopped."""

import json
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._base import remote
from .._base.files import path_to_read, path_to_write
from .._base.urls import Url, located
from .._base.warnings import warn
from .._native import Score
from ..callback import TrainingCallback
from ..collective import broadcast, get_rank
from ..core import Booster, XGBoostError

# Workers that are restarted could otherwise be lost in turn for ever.
MOST_LOSSES = 8

_PROGRESS = "hornbeam_progress"


@dataclass(frozen=True)
class Checkpoint:
    """A file that only one job knows of, and which ends with it."""

    path: Path | Url
    interval: int

    def read(self) -> Booster | None:
        """Collective: rank 0's file, if there is one."""
        mine = b""
        if get_rank() == 0:
            with suppress(FileNotFoundError), path_to_read(self.path) as path:
                mine = Path(path).read_bytes()
        saved = broadcast(mine, 0)
        return Booster(model_file=bytearray(saved)) if saved else None

    def write(self, model: Booster, progress: Any) -> None:
        if get_rank() != 0:
            return
        if isinstance(self.path, Path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)  # the folder is shared, and saving keeps the mode
        model.set_attr(**{_PROGRESS: json.dumps(progress)})
        try:
            with path_to_write(self.path, keeps_unsent=False) as path:
                model.save_model(path)
        finally:
            model.set_attr(**{_PROGRESS: None})

    def remove(self) -> None:
        if isinstance(self.path, Path):
            self.path.unlink(missing_ok=True)
        else:
            remote.remove(self.path)


def checkpoint_in(folder: str | os.PathLike[str] | None, interval: int) -> Checkpoint | None:
    if interval < 1:
        raise ValueError(f"checkpoint_interval must be at least 1, but is {interval}")
    if folder is None:
        return None
    place, name = located(folder), f"hornbeam-{uuid.uuid4().hex}.ubj"
    if isinstance(place, Url):
        return Checkpoint(place.with_path(f"{place.path.rstrip('/')}/{name}"), interval)
    return Checkpoint(Path(place).absolute() / name, interval)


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
            try:
                self._checkpoint.write(model, [epoch + 1, evals_log])
            except (OSError, XGBoostError) as error:
                # If the first cannot be written, the folder is wrong and little work is lost.
                if epoch < self._checkpoint.interval:
                    raise
                warn(f"{error}; training goes on, and the earlier checkpoint stays")
        return False
