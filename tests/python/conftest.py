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


@pytest.fixture
def tiny_blocks(monkeypatch, tmp_path):
    """Works in an empty folder, and reads files a few rows at a time."""
    from hornbeam._readers.options import ReadingOptions

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ReadingOptions, "text_block_bytes", 400)
    monkeypatch.setattr(ReadingOptions, "decoded_block_bytes", 2000)
