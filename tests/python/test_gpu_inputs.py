"""Data that is already on the GPU gives the model that the same data gives from the host."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from table_views import DLPackOnly, categories, cells

import hornbeam as hb
from hornbeam._inputs import columns

RANDOM = np.random.default_rng(3)
X = RANDOM.integers(0, 100, (500, 4)).astype(np.float32)
Y = X[:, 0] - X[:, 1] * (X[:, 2] > 50)


def trained(data, label=Y, device="cuda"):
    return hb.train({"device": device}, hb.QuantileDMatrix(data, label), 3).save_raw("ubj")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u2", "i4", "i8"])
def test_cupy_types(cupy, dtype):
    assert trained(cupy.asarray(X, dtype), cupy.asarray(Y)) == trained(X)


@pytest.mark.gpu
def test_cupy_layouts(cupy):
    array = cupy.asarray(X)
    label = cupy.asarray(np.stack([Y, -Y], axis=1))[:, 0]
    for view in (
        cupy.asfortranarray(array),
        array[::-1].copy()[::-1],
        cupy.repeat(array, 2, axis=1)[:, ::2],
        DLPackOnly(array),
        array.__dlpack__(),
    ):
        assert trained(view, label) == trained(X)
    assert hb.DMatrix(array[:0]).num_row() == 0


@pytest.mark.gpu
@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_cupy_sparse(cupy, layout):
    sparse = pytest.importorskip("cupyx.scipy.sparse")
    host = scipy.sparse.csr_matrix(X * (X > 60))
    assert trained(sparse.csr_matrix(host).asformat(layout)) == trained(host)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int64"])
def test_pytorch(device, dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(X, device=device).to(getattr(torch, dtype)).T.contiguous().T
    label = torch.tensor(Y, device=device, requires_grad=True)
    assert trained(tensor, label, device) == trained(X, Y, device)


class Series:
    """The part of cuDF's Series that Hornbeam uses, made from a pandas one."""

    to_gpu = None

    def __init__(self, host, offset=3):
        """It is a slice that leaves out `offset` missing values, which its mask still has."""
        self._host, self.name, self._offset = host, host.name, offset
        self.dtype = getattr(host.dtype, "numpy_dtype", host.dtype)

    def __len__(self):
        return len(self._host)

    def copy(self, deep):
        return Series(self._host, 0 if deep else self._offset)

    def astype(self, dtype):
        if dtype == "int64":
            ticks = pd.array(self._host.to_numpy().view(np.int64), dtype="Int64")
            return Series(pd.Series(ticks).mask(self._host.isna()))
        return Series(self._host.astype(dtype))

    def __floordiv__(self, other):
        return Series(self._host // other)

    def __mod__(self, other):
        return Series(self._host % other)

    def __truediv__(self, other):
        return Series(self._host / other)

    def __add__(self, other):
        return Series(self._host + other._host)

    @property
    def cat(self):
        codes = self._host.cat.codes
        return SimpleNamespace(
            codes=Series(codes.astype("Int8").mask(codes < 0).astype("UInt8")),
            categories=SimpleNamespace(to_pandas=lambda: self._host.cat.categories),
        )

    @property
    def __cuda_array_interface__(self):
        values = Series.to_gpu(self._host.to_numpy(self.dtype, na_value=0))
        interface = {**values.__cuda_array_interface__, "owner": values}
        if self._host.hasnans:
            present = np.concatenate([np.zeros(self._offset, bool), self._host.notna()])
            bits = Series.to_gpu(np.packbits(present, bitorder="little"))
            described = {**bits.__cuda_array_interface__, "typestr": "<t1", "shape": (len(self),)}
            interface["mask"] = SimpleNamespace(__cuda_array_interface__=described, owner=bits)
        return interface


class DataFrame:
    def __init__(self, host):
        self._host, self.columns = host, host.columns

    def __len__(self):
        return len(self._host)

    def items(self):
        return ((name, Series(values)) for name, values in self._host.items())


def pretend_gpu_array(array):
    return SimpleNamespace(__cuda_array_interface__=array.__array_interface__, owner=array)


def host_views(series):
    """Stands in for the engine's view of GPU memory, so that the rest runs without a GPU."""
    interface = series.__cuda_array_interface__
    return interface["owner"].owner, interface["mask"].owner.owner if "mask" in interface else None


def test_cudf_frames(device, monkeypatch):
    monkeypatch.setitem(sys.modules, "cudf", SimpleNamespace(DataFrame=DataFrame, Series=Series))
    if device == "cuda":
        monkeypatch.setattr(Series, "to_gpu", pytest.importorskip("cupy").asarray)
    else:
        monkeypatch.setattr(Series, "to_gpu", pretend_gpu_array)
        monkeypatch.setattr(columns, "cuda_views", host_views)
    holes = pd.Series(X[:, 3] > 80)
    towns = pd.Series(RANDOM.choice(["Oslo", "東京", "Bern"], len(X)), dtype=object)
    host = pd.DataFrame(
        {
            "plain": X[:, 0],
            "nullable": pd.Series(X[:, 1], dtype="Int32").mask(holes),
            "flag": X[:, 2] > 50,
            "text": towns.mask(holes),
            "ordered": towns.astype(pd.CategoricalDtype(["東京", "Oslo", "Bern"])).mask(holes),
            "time": pd.Series((X[:, 0] * 1500).astype("i8").view("M8[ms]")).mask(holes),
        }
    )
    ours, expected = hb.DMatrix(DataFrame(host)), hb.DMatrix(host)
    assert_array_equal(cells(ours), cells(expected))
    assert categories(ours) == categories(expected)
    assert trained(DataFrame(host), Series(pd.Series(Y)), device) == trained(host, Y, device)
