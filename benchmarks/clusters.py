#!/usr/bin/env python3
"""Time training on a local Dask cluster, and measure what travels between its workers.

race        hornbeam.dask and xgboost.dask on one cluster, and Hornbeam in one process with as many
            threads. A time runs from partitions held by the workers to a model, binning included.
            "network" is hornbeam.dask without shared memory, as between machines.
traffic     the bytes and messages that one worker sends for each tree
transports  the time for every worker to send every other a message, with ZeroMQ, Dask's comms and
            Gloo
"""

import argparse
import asyncio
import functools
import importlib
import socket
import statistics
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import dask.array as da
import distributed
import numpy as np
from distributed.comm import connect, listen
from distributed.protocol import to_serialize
from workloads import WORKLOADS, load

import hornbeam
from hornbeam import _group
from hornbeam._group.mesh import Mesh

PARAMS = {"objective": "binary:logistic", "max_depth": WORKLOADS["tall"].depth, "eta": 0.1}
NETWORK = hornbeam.collective.Config(shared_memory=False)
MESSAGE_BYTES = (1 << 10, 1 << 15, 1 << 19)
STEPS = 100


def spread(client: distributed.Client, values: np.ndarray, workers: Sequence[str] = ()) -> da.Array:
    """An equal share of the rows on each of `workers`, or else on every worker."""
    workers = workers or sorted(client.nthreads())
    blocks = []
    for worker, part in zip(workers, np.array_split(values, len(workers))):
        held = client.scatter(part, workers=[worker], direct=True, hash=False)
        blocks.append(da.from_delayed(held, part.shape, part.dtype))
    return da.concatenate(blocks)


def seconds(work: Callable[[int], Any], rounds: int, repeats: int) -> tuple[float, Any]:
    """The median, after one round as a warm-up, and the last result."""
    work(1)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work(rounds)
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def race(client: distributed.Client, x: Any, y: Any, args: argparse.Namespace) -> None:
    threads = sum(client.nthreads().values())
    dx, dy = spread(client, x), spread(client, y)

    def alone(rounds: int) -> Any:
        data = hornbeam.QuantileDMatrix(x, y, nthread=threads)
        return hornbeam.train(PARAMS | {"nthread": threads}, data, rounds)

    def together(entrant: str, rounds: int) -> Any:
        module = importlib.import_module(
            "xgboost.dask" if entrant == "xgboost" else "hornbeam.dask"
        )
        data = module.DaskQuantileDMatrix(client, dx, dy)
        config = NETWORK if entrant == "network" else None
        return module.train(client, PARAMS, data, rounds, coll_cfg=config)["booster"]

    base, expected = seconds(alone, args.rounds, args.repeats)
    print(f"{len(y)} rows  one process {base:7.2f} s", flush=True)
    for entrant in args.entrants.split(","):
        took, model = seconds(functools.partial(together, entrant), args.rounds, args.repeats)
        same = "  same bytes" if model.save_raw("ubj") == expected.save_raw("ubj") else ""
        print(f"{len(y)} rows  {entrant:11} {took:7.2f} s {took / base:5.2f}x{same}", flush=True)


class Traffic(hornbeam.callback.TrainingCallback):
    """Records the mean per tree after the first, which also sets things up."""

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        mesh: Any = _group._transport.get()
        sent = np.array([mesh.bytes_sent, mesh.messages_sent])
        if epoch == 0:
            self.first = sent
        else:
            model.set_attr(
                traffic="{:.0f} bytes in {:.0f} messages".format(*(sent - self.first) / epoch)
            )
        return False


def traffic(client: distributed.Client, x: Any, y: Any) -> None:
    module = importlib.import_module("hornbeam.dask")
    data = module.DaskDMatrix(client, spread(client, x), spread(client, y))
    model = module.train(client, PARAMS, data, 6, callbacks=[Traffic()], coll_cfg=NETWORK)[
        "booster"
    ]
    print(f"{len(y)} rows  a worker sends {model.attr('traffic')} per tree", flush=True)


def median_times(step: Callable[[np.ndarray], Any], workers: int) -> list[float]:
    """`step` sends each worker its row."""
    times = []
    for size in MESSAGE_BYTES:
        messages, samples = np.ones((workers, size), np.uint8), []
        for _ in range(STEPS):
            start = time.perf_counter()
            step(messages)
            samples.append(time.perf_counter() - start)
        times.append(statistics.median(samples))
    return times


def over_zeromq(rank: int, ports: list[int]) -> list[float]:
    mesh = Mesh("127.0.0.1", b"benchmark", port=ports[rank], shared_memory=False)
    time.sleep(1)  # until all listen
    with _group.member_of(mesh.connect(rank, [f"tcp://127.0.0.1:{port}" for port in ports])):
        return median_times(lambda rows: mesh.exchange([row.data for row in rows]), len(ports))


def over_dask_comms(rank: int, ports: list[int]) -> list[float]:
    others = [peer for peer in range(len(ports)) if peer != rank]
    inbound: dict[int, Any] = {}

    async def accept(comm: Any) -> None:
        inbound[await comm.read()] = comm

    async def open_all() -> tuple[Any, dict[int, Any]]:
        listener = await listen(f"tcp://127.0.0.1:{ports[rank]}", accept)
        outbound = {peer: await connect(f"tcp://127.0.0.1:{ports[peer]}") for peer in others}
        for comm in outbound.values():
            await comm.write(rank)
        while len(inbound) < len(others):
            await asyncio.sleep(0.01)
        return listener, outbound

    async def exchange(rows: np.ndarray) -> list[np.ndarray]:
        for peer in others:
            await outbound[peer].write(to_serialize(rows[peer]))
        return await asyncio.gather(*(inbound[peer].read() for peer in others))

    loop = asyncio.new_event_loop()
    listener, outbound = loop.run_until_complete(open_all())
    times = median_times(lambda rows: loop.run_until_complete(exchange(rows)), len(ports))
    loop.run_until_complete(asyncio.sleep(0.5))  # until the last writes have left
    listener.stop()
    for comm in (*outbound.values(), *inbound.values()):
        comm.abort()
    return times


def over_gloo(rank: int, ports: list[int]) -> list[float]:
    torch = importlib.import_module("torch")
    group = importlib.import_module("torch.distributed")
    group.init_process_group(
        "gloo", f"tcp://127.0.0.1:{ports[0]}", world_size=len(ports), rank=rank
    )

    def step(rows: np.ndarray) -> None:
        group.all_to_all_single(torch.from_numpy(np.empty_like(rows)), torch.from_numpy(rows))

    times = median_times(step, len(ports))
    group.destroy_process_group()
    return times


def free_ports(count: int) -> list[int]:
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [server.getsockname()[1] for server in servers]
    for server in servers:
        server.close()
    return ports


def transports(client: distributed.Client) -> None:
    workers = sorted(client.nthreads())
    print("milliseconds for messages of", ", ".join(f"{size} bytes" for size in MESSAGE_BYTES))
    for over in (over_zeromq, over_dask_comms, *([over_gloo] if find_spec("torch") else [])):
        ports = free_ports(len(workers))
        tasks = [client.submit(over, rank, ports, workers=[w]) for rank, w in enumerate(workers)]
        times = np.max(client.gather(tasks), axis=0)
        print(f"{over.__name__:16}", *(f"{1000 * each:8.2f}" for each in times), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["race", "traffic", "transports"])
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rows", type=int, nargs="+", default=[WORKLOADS["tall"].gpu_rows])
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--entrants", default="hornbeam,network,xgboost")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with (
        distributed.LocalCluster(
            n_workers=args.workers, threads_per_worker=args.threads, **options
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        for rows in args.rows if {"race", "traffic"} & {*args.parts} else ():
            (x, y), _ = load("tall", rows)
            if "race" in args.parts:
                race(client, x, y, args)
            if "traffic" in args.parts:
                traffic(client, x, y)
        if "transports" in args.parts:
            transports(client)


if __name__ == "__main__":
    main()
