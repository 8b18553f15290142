import os

import pytest

from hornbeam import _native

# These tools read the settings as they are imported, and would otherwise report to their makers.
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", ORT_DISABLE_TELEMETRY="1")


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
    from hornbeam._io.options import ReadingOptions

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ReadingOptions, "text_block_bytes", 400)
    monkeypatch.setattr(ReadingOptions, "decoded_block_bytes", 2000)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and returns all that it printed."""
    from hornbeam.cli import main

    monkeypatch.chdir(tmp_path)

    def run(command, *more, status=0):
        try:
            returned = main([*command.split(), *map(str, more)])
        except SystemExit as stop:
            returned = stop.code
        printed = capsys.readouterr()
        assert returned == status, printed.err
        return printed.out + printed.err

    return run


@pytest.fixture
def mlflow_store(tmp_path, monkeypatch):
    """Works in an empty folder, where MLflow keeps its runs and its registry."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        monkeypatch.setenv(name, (tmp_path / "runs").as_uri())
