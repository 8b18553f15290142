import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import X, Y

import hornbeam as hb


def test_context_restores_every_setting_even_after_an_error():
    before = hb.get_config()
    with pytest.raises(KeyError), hb.config_context(verbosity=2, nthread=None):
        hb.set_config(nthread=3)
        assert hb.get_config() == {**before, "verbosity": 2, "nthread": 3}
        raise KeyError
    assert hb.get_config() == before


def test_one_threads_settings_do_not_reach_another():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(hb.set_config, verbosity=3).result()
    assert hb.get_config()["verbosity"] == 1


@pytest.mark.parametrize(
    "bad", [{"verbose": 1}, {"verbosity": 4}, {"nthread": 1.5}, {"use_rmm": True}], ids=str
)
def test_a_bad_setting_is_named_and_changes_nothing(bad):
    before = hb.get_config()
    with pytest.raises(ValueError, match=next(iter(bad))):
        hb.set_config(use_cuda_async_pool=True, **bad)
    assert hb.get_config() == before


def test_verbosity_zero_silences_warnings():
    data = hb.DMatrix(X, Y)
    with pytest.warns(UserWarning, match="max_depth"):
        hb.train({"max_dept": 2}, data, 1)
    with hb.config_context(verbosity=0), warnings.catch_warnings():
        warnings.simplefilter("error")
        hb.train({"max_dept": 2}, data, 1)
