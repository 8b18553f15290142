#!/usr/bin/env python3
"""Count what a worker sends when one table is split by row, and when it is split by column.

The workers are threads that talk over ZeroMQ on the loopback interface.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from workloads import WORKLOADS, load

import hornbeam
from hornbeam._group import member_of
from hornbeam._group.mesh import Mesh

OBJECTIVES = {"regression": "reg:squarederror", "binary": "binary:logistic"}


def traffic(x: Any, y: Any, mode: int, workers: int, params: dict[str, Any], rounds: int) -> Any:
    """The model, and the busiest worker's bytes: in all, and for each tree after the first."""
    meshes = [Mesh("127.0.0.1", b"benchmark", 600, shared_memory=False) for _ in range(workers)]
    addresses = [mesh.address for mesh in meshes]

    def work(rank: int) -> tuple[bytes, int, float]:
        if mode == 0:
            share = np.array_split(x, workers)[rank], np.array_split(y, workers)[rank]
        else:
            share = np.array_split(x, workers, axis=1)[rank], None if rank else y
        with member_of(meshes[rank].connect(rank, addresses)):
            data = hornbeam.QuantileDMatrix(*share, nthread=1, data_split_mode=mode)
            model, sent = hornbeam.Booster(params, [data]), []
            for number in range(rounds):
                model.update(data, number)
                sent.append(meshes[rank].bytes_sent)
        return bytes(model.save_raw()), sent[-1], (sent[-1] - sent[0]) / (rounds - 1)

    with ThreadPoolExecutor(workers) as pool:
        models, totals, per_tree = zip(*pool.map(work, range(workers)))
    return models[0], max(totals), max(per_tree)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="?", default="wide", choices=["wide", "tall", "narrow"])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    workload = WORKLOADS[args.workload]
    (x, y), _ = load(args.workload, args.rows or workload.cpu_rows)
    params = {"objective": OBJECTIVES[workload.task], "max_depth": workload.depth, "nthread": 1}
    for workers in args.workers:
        rows, columns = (traffic(x, y, mode, workers, params, args.rounds) for mode in (0, 1))
        print(
            f"{workers} workers, {'the same model' if rows[0] == columns[0] else 'MODELS DIFFER'}"
        )
        for place, name in ((2, "a tree"), (1, f"binning and {args.rounds} trees")):
            print(
                f"  {name}: {rows[place] / 1e6:.3f} MB by row, {columns[place] / 1e6:.3f} MB by"
                f" column, {rows[place] / columns[place]:.1f} times fewer",
                flush=True,
            )


if __name__ == "__main__":
    main()
