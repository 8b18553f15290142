"""Matrices whose rows are binned at once."""

import os
import weakref
from collections.abc import Sequence
from typing import Any

from .. import _native
from .._base.keywords import tolerate_positional
from .._base.sizes import parse_size
from .arguments import FeatureTypes, batch_source, environment_for_matrix
from .matrix import DMatrix, engine_matrix
from .paging import Path, Size, cache_directory, saved_matrix


class BinnedMatrix(DMatrix):
    def _bin(
        self,
        data: Any,
        options: dict[str, Any],
        info: dict[str, Any],
        max_bin: int | None,
        ref: DMatrix | None,
        data_split_mode: int,
        paging: tuple[Size | None, Size | None, Path | None] | None = None,
    ) -> None:
        reference = None if ref is None else engine_matrix(ref, "ref")
        self.ref = None if ref is None else weakref.ref(ref)
        environment = environment_for_matrix(self._nthread, data_split_mode)
        if path := saved_matrix(data):
            self._open(path, self._limits(data, ref, *paging or ()), reference, info, environment)
            self._matrix = self._matrix.binned(max_bin, reference, environment)
            return
        options = {**options, "nthread": self._nthread}
        limits = None if paging is None else self._limits(data, ref, *paging)
        self._matrix = _native.Matrix.binned_from(
            *batch_source(data, options, info), max_bin, reference, limits, environment
        )

    def _wrapping(self, matrix: _native.Matrix) -> DMatrix:
        return with_bins_of(self, matrix)


class QuantileDMatrix(BinnedMatrix):
    """A matrix that keeps only each value's bin, and never makes a float copy of the features.

    It gives the same model as a `DMatrix` of the same rows. A slice of it keeps its bins.

    Parameters
    ----------
    max_bin
        Must equal the training parameter of that name. The default is 256.
    ref
        The training matrix, whose bins this one takes. Give it for every matrix that is evaluated
        or predicted for: values binned in any other way may fall on the wrong side of a split.
    max_quantile_batches
        Has no effect.

    The others are as for `DMatrix`.
    """

    @tolerate_positional
    def __init__(
        self,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: FeatureTypes | None = None,
        nthread: int | None = None,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
        max_quantile_batches: int | None = None,
        data_split_mode: int = 0,
    ) -> None:
        options = {"missing": missing, "enable_categorical": enable_categorical}
        info = {
            "label": label,
            "weight": weight,
            "base_margin": base_margin,
            "feature_names": feature_names,
            "feature_types": feature_types,
            "group": group,
            "qid": qid,
            "label_lower_bound": label_lower_bound,
            "label_upper_bound": label_upper_bound,
            "feature_weights": feature_weights,
        }
        self._nthread = nthread
        self._bin(data, options, info, max_bin, ref, data_split_mode)


def with_bins_of(source: DMatrix, matrix: _native.Matrix) -> QuantileDMatrix:
    other = QuantileDMatrix.__new__(QuantileDMatrix)
    other._nthread, other._matrix, other.ref = source._nthread, matrix, weakref.ref(source)
    return other


def _names_files(data: Any) -> bool:
    names = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(name, str | os.PathLike) for name in names)


class ExtMemQuantileDMatrix(BinnedMatrix):
    """A `QuantileDMatrix` that keeps its bins on the disk, for data larger than memory.

    It gives the same model as a matrix in memory, whatever the batches and the limits.

    Parameters
    ----------
    data
        A `DataIter`; or Parquet or CSV files, as a name, a pattern or a list; or the name of a file
        from `save_binary`; or an array or frame.
    ref
        As for `QuantileDMatrix`. If it has limits and this matrix is given none, they share them.
    max_quantile_batches, cache_host_ratio
        Have no effect.
    label
        For Parquet or CSV files, the name of the label's column. For an array, the labels.
    memory_limit
        What making and using the matrix may add to the process's resident memory, in bytes or as
        text such as "2GB" or "512MiB". The default is half of the memory that is available.
    device_memory_limit
        The same for a GPU. The default is nine tenths of its free memory.
    cache_dir
        The folder for the cache, which has no name and vanishes with the matrix. The default is the
        folder of the iterator's `cache_prefix`, else that of `ref`, else the temporary folder.

    The others are as for `QuantileDMatrix`.
    """

    @tolerate_positional
    def __init__(
        self,
        data: Any,
        *,
        missing: float | None = None,
        nthread: int | None = None,
        max_bin: int | None = None,
        ref: DMatrix | None = None,
        enable_categorical: bool = True,
        max_quantile_batches: int | None = None,
        cache_host_ratio: float | None = None,
        label: Any = None,
        data_split_mode: int = 0,
        memory_limit: Size | None = None,
        device_memory_limit: Size | None = None,
        cache_dir: Path | None = None,
    ) -> None:
        if _names_files(data) and not saved_matrix(data):
            from .file_batches import file_iterator

            limit = getattr(ref, "_memory_limit", None) if memory_limit is None else memory_limit
            data = file_iterator(
                data,
                label=label,
                memory_limit=None if limit is None else parse_size(limit),
                cache_dir=cache_directory(cache_dir, None, getattr(ref, "_cache_dir", None)),
                ref=ref,
            )
            label = None
        self._nthread = nthread
        options = {"missing": missing, "enable_categorical": enable_categorical}
        paging = memory_limit, device_memory_limit, cache_dir
        self._bin(data, options, {"label": label}, max_bin, ref, data_split_mode, paging)
