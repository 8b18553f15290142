#!/usr/bin/env python3
"""Time hornbeam.dask and xgboost.dask across hosts that are network namespaces. It needs root.

Each host has one worker of one thread, and all share this machine's cores with the switch, which
holds every packet for the delay. "job" runs from partitions held by the workers to a model, and is
the least of the repeats. "tree" is the median time between rounds on the first worker.
"""

import argparse
import importlib
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests" / "python"))
from hosts import Network

LIBRARIES = ("hornbeam", "xgboost")
PORT = 8786


def clock_of(library: Any) -> Any:
    class Clock(library.callback.TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            times = json.loads(model.attr("times") or "[]")
            model.set_attr(times=json.dumps([*times, time.perf_counter()]))
            return False

    return Clock()


def race(head: str, hosts: int, args: argparse.Namespace) -> str:
    """Runs the client, on the scheduler's host."""
    import distributed
    import numpy as np
    from clusters import PARAMS, Traffic, spread
    from workloads import load

    import hornbeam

    (x, y), _ = load("tall", args.rows)
    client = distributed.Client(f"tcp://{head}:{PORT}")
    client.wait_for_workers(max(args.hosts))
    workers = sorted(client.nthreads())[:hosts]
    dx, dy = spread(client, x, workers), spread(client, y, workers)

    def train(name: str, rounds: int, callback: Any) -> tuple[float, Any]:
        module, start = importlib.import_module(f"{name}.dask"), time.perf_counter()
        tracker = {"tracker_host_ip": head} if name == "xgboost" else {}
        config = sys.modules[name].collective.Config(**tracker)
        data = module.DaskQuantileDMatrix(client, dx, dy)
        result = module.train(client, PARAMS, data, rounds, callbacks=[callback], coll_cfg=config)
        return time.perf_counter() - start, result["booster"]

    clocks = {name: clock_of(importlib.import_module(name)) for name in LIBRARIES}
    traffic = train("hornbeam", 4, Traffic())[1].attr("traffic")
    if hosts == max(args.hosts):
        train("xgboost", 1, clocks["xgboost"])  # the workers import it
    jobs: dict[str, list[float]] = {name: [] for name in LIBRARIES}
    trees: dict[str, list[float]] = {name: [] for name in LIBRARIES}
    expected = hornbeam.train(PARAMS, hornbeam.QuantileDMatrix(x, y), args.rounds).save_raw()
    for _, name in itertools.product(range(args.repeats), LIBRARIES):
        seconds, model = train(name, args.rounds, clocks[name])
        jobs[name].append(seconds)
        trees[name] += np.diff(json.loads(model.attr("times"))).tolist()
        model.set_attr(times=None)
        assert name == "xgboost" or model.save_raw() == expected
    client.close()
    line = ""
    for kind, times, summary in (("job", jobs, min), ("tree", trees, statistics.median)):
        ours, theirs = (summary(times[name]) for name in LIBRARIES)
        line += f"  {kind} {ours:6.3f} s, xgboost {theirs:6.3f} s ({theirs / ours:4.1f}x)"
    return f"{line}  a worker sends {traffic}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument("--delays", type=float, nargs="+", default=[1, 10], help="ms, each way")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    # The hosts import the function by the module's name. Long packets spare the switch.
    racing = importlib.import_module(Path(__file__).stem).race
    with tempfile.TemporaryDirectory() as folder, Network(folder, mtu=65000) as network:
        head, cli = network.add_host(), [sys.executable, "-m"]
        place = ["--host", head.address, "--port", PORT, "--dashboard-address", f"{head.address}:0"]
        head.start(*cli, "distributed.cli.dask_scheduler", "--no-dashboard", *place)
        for host in [network.add_host() for _ in range(max(args.hosts))]:
            options = f"--host {host.address} --nthreads 1 --no-nanny --no-dashboard".split()
            host.start(*cli, "distributed.cli.dask_worker", f"{head.address}:{PORT}", *options)
        for delay, hosts in itertools.product(args.delays, sorted(args.hosts, reverse=True)):
            network.delay = delay / 1000
            line = head.submit(racing, head.address, hosts, args)(3600)
            print(f"{delay:4g} ms {hosts:2} hosts{line}  load {os.getloadavg()[0]:.1f}", flush=True)


if __name__ == "__main__":
    main()
