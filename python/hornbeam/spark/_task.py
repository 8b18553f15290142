"""What each task of the barrier stage runs."""

import dataclasses
import functools
import json
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import BarrierTaskContext, TaskContext

from .._cluster.job import Job, Partition, run_job
from .._group import gather_each, member_of
from .._group.mesh import Mesh
from ..collective import Config, get_rank
from ..core import Booster
from ._columns import to_array
from ._recovery import waiting_out_losses
from ._storage import chunks_of

VALIDATION = "is_validation"
RESULT_SCHEMA = "history string, model binary"


def device_of_task(device: str | None) -> str | None:
    """The GPU that Spark has assigned, if it assigns them."""
    task = TaskContext.get()
    gpus = task.resources().get("gpu") if task is not None else None
    return f"cuda:{gpus.addresses[0]}" if gpus and device in ("cuda", "gpu") else device


def _fields(read: Callable[[], pa.RecordBatch]) -> dict[str, Any]:
    batch = read()
    return {name: to_array(batch.column(name), name) for name in batch.schema.names}


def _keep(batch: pa.RecordBatch, spool: IO[bytes] | None) -> Callable[[], pa.RecordBatch]:
    """Spark gives each batch once, and binning reads it several times."""
    if spool is None:
        return lambda: batch
    start, schema = spool.seek(0, 2), batch.schema
    size = spool.write(batch.serialize())

    def read() -> pa.RecordBatch:
        spool.seek(start)
        return pa.ipc.read_record_batch(pa.py_buffer(spool.read(size)), schema)

    return read


def _partitions(
    batches: Iterator[pa.RecordBatch], matrices: int, spool: IO[bytes] | None
) -> list[list[Partition]]:
    """Every worker of the group must call this."""
    kept: list[list[tuple[int, Any]]] = [[] for _ in range(matrices)]
    for batch in batches:
        parts = [batch]
        if matrices == 2:
            held_out, rest = batch.column(VALIDATION), batch.drop_columns(VALIDATION)
            parts = [rest.filter(pc.invert(held_out)), rest.filter(held_out)]
        for own, part in zip(kept, parts):
            if part.num_rows > 0:
                own.append((part.num_rows, _keep(part, spool)))
    partitions: list[list[Partition]] = []
    for own in kept:
        counts = gather_each(str(sum(rows for rows, _ in own)).encode())
        first = sum(map(int, counts[: get_rank()]))
        partitions.append([])
        for rows, read in own:
            partitions[-1].append(Partition(first, rows, functools.partial(_fields, read)))
            first += rows
    return partitions


@contextmanager
def in_group(secret: bytes, config: Config, patience: float = 0) -> Iterator[None]:
    """`patience` is the seconds for which to wait for Spark to notice a lost worker."""
    task = BarrierTaskContext.get()
    rank = task.partitionId()
    host = task.getTaskInfos()[rank].address.rpartition(":")[0].strip("[]")
    numeric_host = socket.getaddrinfo(
        host, None, socket.AF_INET6 if ":" in host else socket.AF_INET
    )[0][4][0]
    mesh = Mesh(str(numeric_host), secret, config.timeout, config.worker_port, config.shared_memory)
    with (
        waiting_out_losses(task, patience),
        closing(mesh),
        member_of(mesh.connect(rank, task.allGather(mesh.address))),
    ):
        yield


def train(
    job: Job, secret: bytes, config: Config, patience: float, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    task = BarrierTaskContext.get()
    job = dataclasses.replace(
        job,
        params=[(name, device_of_task(v) if name == "device" else v) for name, v in job.params],
    )
    with ExitStack() as stack:
        stack.enter_context(in_group(secret, config, patience))
        limits = job.matrices[0].limits
        spool = (
            stack.enter_context(tempfile.TemporaryFile(dir=limits.get("cache_dir")))
            if limits
            else None
        )
        partitions = _partitions(batches, len(job.matrices), spool)
        booster, history = run_job(job, partitions, task.cpus(), functools.partial(print, end=""))
    if task.partitionId() == 0:
        yield from result_rows(booster, history if job.tuner is None else tuning_history(history))
        if job.checkpoint is not None:
            job.checkpoint.remove()


def tuning_history(findings: dict[str, Any]) -> dict[str, Any]:
    """What a model keeps of a self-tuning estimator's fitted attributes."""
    return {
        "validation": findings.get("evals_result_", {}).get("validation_0", {}),
        "chosen_params": findings["chosen_params_"],
        "validation_score": findings.get("validation_score_"),
    }


def result_rows(booster: Booster, history: Any) -> Iterator[pa.RecordBatch]:
    for number, chunk in enumerate(chunks_of(booster)):
        yield pa.record_batch(
            {"history": [json.dumps(history) if number == 0 else ""], "model": [chunk]}
        )
