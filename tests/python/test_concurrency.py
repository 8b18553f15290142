"""Threads, forks, signals and ranks."""

import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from environments import run_ranks

import hornbeam as hb
from hornbeam.core import XGBoostError

RNG = np.random.default_rng(6)
X = RNG.standard_normal((20_000, 6)).astype(np.float32)
Y = X[:, 0] * X[:, 1] + np.sin(X[:, 2])
# A round that would take hours.
ENDLESS = {"num_parallel_tree": 5_000_000, "max_depth": 2}


def trained_bytes(matrix=None, **params):
    return hb.train({"nthread": 2, **params}, matrix or hb.DMatrix(X, Y), 3).save_raw()


@contextmanager
def after_a_moment(handler):
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_ctrl_c_stops_a_round_and_leaves_the_model_as_it_was(device):
    matrix = hb.DMatrix(X, Y)
    booster = hb.Booster({"device": device})
    booster.update(matrix, 0)
    booster.set_param(ENDLESS)
    with pytest.raises(KeyboardInterrupt), after_a_moment(signal.default_int_handler):
        booster.update(matrix, 1)
    booster.set_param({"num_parallel_tree": 1, "max_depth": 6})
    for round_number in (1, 2):
        booster.update(matrix, round_number)
    assert booster.save_raw() == trained_bytes()


def test_ctrl_c_stops_a_prediction():
    booster = hb.train({"num_parallel_tree": 5000}, hb.DMatrix(X[:50], Y[:50]), 1)
    endless = np.broadcast_to(X[:1], (50_000_000, 6))
    with pytest.raises(KeyboardInterrupt), after_a_moment(signal.default_int_handler):
        booster.inplace_predict(endless)


def test_a_signal_handler_may_read_the_booster_but_not_change_it():
    matrix = hb.DMatrix(X, Y)
    booster = hb.Booster()
    booster.update(matrix, 0)
    expected, seen = booster.predict(matrix), []

    def rescue(*_):
        seen.append(booster.predict(matrix))
        seen.append(hb.Booster(model_file=booster.save_raw()).predict(matrix))
        booster.reset()

    booster.set_param(ENDLESS)
    with pytest.raises(XGBoostError, match="within one of its own calls"), after_a_moment(rescue):
        booster.update(matrix, 1)
    np.testing.assert_array_equal(seen, [expected, expected])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_trains_the_same_model():
    expected = trained_bytes()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(trained_bytes).get(60) == expected


def test_threads_share_a_matrix(device):
    matrix, bins = hb.DMatrix(X, Y), [16, 256, 16, 64]
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda n: trained_bytes(matrix, max_bin=n, device=device), bins))
    assert models == [trained_bytes(max_bin=n) for n in bins]


def test_threads_predict_from_whole_rounds_while_another_trains(device):
    matrix, rounds = hb.DMatrix(X, Y), 12
    booster = hb.Booster({"device": device, "num_parallel_tree": 2})
    booster.update(matrix, 0)

    def work(task):
        if task == 0:
            for round_number in range(1, rounds):
                booster.update(matrix, round_number)
        if task % 3 == 0:
            return hb.Booster(model_file=booster.save_raw()).inplace_predict(X[:9])
        return booster.predict(matrix)[:9] if task % 3 == 1 else booster.inplace_predict(X[:9])

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(work, range(150)))
    stages = [booster.inplace_predict(X[:9], iteration_range=(0, n + 1)) for n in range(rounds)]
    assert {result.tobytes() for result in results} <= {stage.tobytes() for stage in stages}


def test_a_failing_rank_stops_the_others():
    def work(rank):
        label = np.full(100, np.nan) if rank == 1 else Y[:100]
        return trained_bytes(hb.DMatrix(X[:100], label))

    with pytest.raises(XGBoostError, match="label is NaN"):
        run_ranks(3, work)


def test_ranks_must_have_the_same_columns():
    with pytest.raises(XGBoostError, match="has 6 columns and another has 5"):
        run_ranks(2, lambda rank: trained_bytes(hb.DMatrix(X[:100, rank:], Y[:100])))
