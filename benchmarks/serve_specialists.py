#!/usr/bin/env python3
"""Time batch prediction in Hornbeam and in the libraries that do nothing else.

The models and rows are serve.py's. Every library gets one float32 array, with categories as their
codes. `ready` is the time from a model in memory to the first prediction, compiling included. `x`
is a library's time over Hornbeam's. One that is not installed, fails or disagrees is reported.

    serve_specialists.py [--device cuda] [--tables FOLDER] [--libraries onedal onnxruntime]

They come from `pip install tl2cgen scikit-learn-intelex onnx onnxruntime nvforest-cu13`.
"""

import argparse
import importlib
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from serve import SINGLE_ROWS, Case, add_case_arguments, cases, timed
from workloads import THREADS

import hornbeam

Predict = Callable[[Any], Any]


def with_hornbeam(model: hornbeam.Booster, rows: Any, device: str, threads: int) -> Predict:
    model.set_param({"device": device, "nthread": threads})
    return model.inplace_predict


def with_tl2cgen(model: hornbeam.Booster, rows: Any, device: str, threads: int) -> Predict:
    tl2cgen = importlib.import_module("tl2cgen")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.so"
        options = {"parallel_comp": 16, "quantize": 1}
        tl2cgen.export_lib(model.to_treelite(), "gcc", path, params=options, nthread=threads)
        predictor = tl2cgen.Predictor(path, nthread=threads)
    return lambda x: predictor.predict(tl2cgen.DMatrix(x))


def with_onedal(model: hornbeam.Booster, rows: Any, device: str, threads: int) -> Predict:
    daal4py = importlib.import_module("daal4py")
    daal4py.daalinit(threads)
    converted = importlib.import_module("daal4py.mb").convert_model(model.to_xgboost())
    return lambda x: converted.predict_proba(x)


def with_onnxruntime(model: hornbeam.Booster, rows: Any, device: str, threads: int) -> Predict:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    session = runtime.InferenceSession(model.to_onnx().SerializeToString(), options)
    return lambda x: session.run(None, {"X": x})[0]


def with_nvforest(model: hornbeam.Booster, rows: Any, device: str, threads: int) -> Predict:
    nvforest = importlib.import_module("nvforest")
    forest = nvforest.load_from_treelite_model(model.to_treelite(), device="gpu")
    # Its own search for the best layout and chunk size.
    tuned = forest.optimize(data=rows[None], timeout=0.05) or forest
    return lambda x: tuned.predict_proba(x)


LIBRARIES = {
    "cpu": {"tl2cgen": with_tl2cgen, "onedal": with_onedal, "onnxruntime": with_onnxruntime},
    "cuda": {"nvforest": with_nvforest},
}


def array_of(case: Case, device: str) -> Any:
    if not isinstance(case.rows, pd.DataFrame):
        return case.rows
    columns = [
        values.cat.codes.where(values.notna()) if values.dtype == "category" else values
        for _, values in case.rows.items()
    ]
    rows = np.stack([column.to_numpy(np.float32, na_value=np.nan) for column in columns], axis=1)
    return importlib.import_module("cupy").asarray(rows) if device == "cuda" else rows


def measure(
    prepare: Callable[..., Predict], case: Case, rows: Any, args: argparse.Namespace
) -> tuple[np.ndarray, float, str]:
    """The probabilities of the last class, the seconds for the batch, and all figures as text."""
    model = hornbeam.Booster(model_file=case.model_file)
    start = time.perf_counter()
    predict = prepare(model, rows, args.device, args.threads)
    predict(rows[:1000])
    ready = time.perf_counter() - start
    seconds, result = timed(lambda: predict(rows))
    figures = f"ready {ready:7.3f} s  batch {seconds:8.5f} s"
    if args.device == "cpu":
        singly, _ = timed(lambda: [predict(rows[i : i + 1]) for i in range(SINGLE_ROWS)])
        figures += f"  row {singly / SINGLE_ROWS * 1e6:6.1f} us"
    return result.reshape(len(rows), -1)[:, -1], seconds, figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_case_arguments(parser)
    parser.add_argument("--libraries", nargs="+", choices=[*LIBRARIES["cpu"], *LIBRARIES["cuda"]])
    parser.add_argument("--threads", type=int, default=THREADS)
    args = parser.parse_args()
    for case in cases(args):
        rows = array_of(case, args.device)
        expected, ours, figures = measure(with_hornbeam, case, rows, args)
        print(f"{case}  {'hornbeam':12} {figures}", flush=True)
        for name, prepare in LIBRARIES[args.device].items():
            if args.libraries and name not in args.libraries:
                continue
            try:
                result, seconds, figures = measure(prepare, case, rows, args)
                figures += f" {seconds / ours:6.2f}x"
                if wrong := np.count_nonzero(~np.isclose(result, expected, atol=1e-4)):
                    figures += f"  but {wrong} rows differ"
            except Exception as error:
                figures = f"{type(error).__name__}: {str(error).strip()[:200]}"
            print(f"{case}  {name:12} {figures}", flush=True)


if __name__ == "__main__":
    main()
