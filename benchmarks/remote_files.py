#!/usr/bin/env python3
"""Train on Parquet files from an S3 server on loopback, and on the same files where they lie.

The rows are the `tall` workload's, written once to FOLDER. Each run is `hornbeam train` in a fresh
process. Its peak is that process's whole resident memory, Python included. The server is the tests'
own; the keys are made up, and every look-up of credentials, regions and metadata is turned off.
"""

import argparse
import hashlib
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from out_of_core import memory_status
from workloads import coin, signal

sys.path.append(str(Path(__file__).parents[1] / "tests" / "python"))
import object_store

FILE_ROWS = 1_000_000
COLUMNS = 28


def write_part(path: Path) -> None:
    import pyarrow.parquet

    rng = np.random.default_rng(int(path.stem))
    x = rng.standard_normal((COLUMNS, FILE_ROWS), np.float32)
    np.exp(x[::2], out=x[::2])
    columns = {f"x{number}": values for number, values in enumerate(x)}
    columns["y"] = coin(rng, signal(np.random.default_rng(0), x.T))
    pyarrow.parquet.write_table(pyarrow.table(columns), path, use_dictionary=False)


def train(data: str, model: str, args: argparse.Namespace) -> str:
    from hornbeam.cli import main

    options = f"--label y --rounds {args.rounds} --memory-limit {args.memory_limit}".split()
    start = time.perf_counter()
    if main(["train", data, *options, "--model", model, "--cache-dir", str(args.folder)]) != 0:
        raise SystemExit(1)
    times = f"{time.perf_counter() - start:7.1f} s  processor {time.process_time():7.1f} s"
    return f"{times}  peak {memory_status('VmHWM') / 1e6:4.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gigabytes", type=float, default=2, help="of Parquet files, at least")
    parser.add_argument("--memory-limit", default="512MB")
    parser.add_argument("--rounds", type=int, default=10)
    args = parser.parse_args()
    bucket = args.folder / "bucket"
    bucket.mkdir(parents=True, exist_ok=True)
    parts = list(bucket.glob("*.parquet"))
    while (size := sum(part.stat().st_size for part in parts)) < args.gigabytes * 1e9:
        parts.append(bucket / f"{len(parts):04}.parquet")
        write_part(parts[-1])
    print(f"{size / 1e9:.2f} GB in {len(parts)} files", flush=True)
    fresh = multiprocessing.get_context("spawn")
    with object_store.serving(args.folder) as store:
        for name, place in (("s3", "s3://bucket"), ("local", bucket)):
            with ProcessPoolExecutor(1, mp_context=fresh) as pool:
                cost = pool.submit(
                    train, f"{place}/*.parquet", f"{place}/{name}.ubj", args
                ).result()
            digest = hashlib.sha256((bucket / f"{name}.ubj").read_bytes()).hexdigest()[:8]
            fetched, store.bytes_sent = store.bytes_sent, 0
            print(f"{name:6} {cost}  fetched {fetched / 1e9:.2f} GB  model {digest}", flush=True)


if __name__ == "__main__":
    main()
