import pytest

from hornbeam import _native


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a CUDA build and a GPU")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and _native.cuda_device_count() == 0:
        pytest.skip("no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param
