"""DMatrix: rows to train on or predict for."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from .. import _native
from .._base.environment import current_environment
from .._base.files import path_to_read, path_to_write
from .._base.keywords import tolerate_positional
from .._inputs.categories import Categories
from .._native import XGBoostError
from .arguments import FeatureTypes, batch_source, environment_for_matrix, features_of, field_tables
from .iterator import DataIter
from .paging import Path, Size, cache_directory, memory_limits, saved_matrix


def text_list(values: Sequence[str] | None, name: str) -> list[str]:
    texts = [] if values is None else list(values)
    if isinstance(values, str) or not all(isinstance(text, str) for text in texts):
        raise XGBoostError(f"{name} must be a list of strings")
    return texts


def type_list(types: Sequence[str] | None, columns: int) -> list[str]:
    """One type stands for that type in every column."""
    return [types] * columns if isinstance(types, str) else text_list(types, "feature_types")


class DMatrix:
    """Features, with the labels and other values that go with each row.

    It holds a float32 copy of the features on the device where they lie, and bins them when it is
    first trained on. `QuantileDMatrix` keeps only the bins, and so needs less memory.

    Parameters
    ----------
    data
        An array, data frame or sparse matrix, on the host or a GPU; or a file's name followed by
        `?format=libsvm` or `?format=csv`; or the name of a file from `save_binary`; or a
        `DataIter`, which then supplies the labels and other fields too.
    label, base_margin
        One value per row, or a column for each output. A base margin replaces the intercept.
    weight
        One per row or, with `group` or `qid`, one per query.
    missing
        A value that counts as missing, besides NaN.
    feature_types
        "c" for each column of category codes, and "q" for the others. Frames bring their own.
    nthread
        Threads for making the matrix.
    group, qid
        For ranking: the size of each query, or each row's query. A query's rows are adjacent.
    label_lower_bound, label_upper_bound
        For `survival:aft`.
    feature_weights
        Each column's odds of being chosen by the `colsample_*` parameters.
    data_split_mode
        In a group of workers: 0 if each holds some of the rows, and 1 if each holds all rows of
        some columns. The labels and other fields of the rows may then be on one worker alone.
    memory_limit, device_memory_limit, cache_dir
        As for `ExtMemQuantileDMatrix`. With any of them, or with a `DataIter`, the copy and the
        bins are kept on the disk.
    """

    _matrix: _native.Matrix
    _nthread: int | None
    _cache_dir: str | None = None
    _memory_limit: Size | None = None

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
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
        data_split_mode: int = 0,
        memory_limit: Size | None = None,
        device_memory_limit: Size | None = None,
        cache_dir: Path | None = None,
    ) -> None:
        options: dict[str, Any] = {"missing": missing, "enable_categorical": enable_categorical}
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
        paging = memory_limit, device_memory_limit, cache_dir
        self._nthread = nthread
        options["nthread"] = nthread
        environment = environment_for_matrix(nthread, data_split_mode)
        if path := saved_matrix(data):
            self._open(path, self._limits(data, None, *paging), None, info, environment)
        elif isinstance(data, DataIter) or paging != (None, None, None):
            limits = self._limits(data, None, *paging)
            source = batch_source(data, options, info)
            self._matrix = _native.Matrix.paged_copy_of(*source, limits, environment)
        else:
            table, fields = features_of(data, **options, **info)
            tables = field_tables(fields, table.rows)
            self._matrix = _native.Matrix.copy_of(table, tables, environment)

    def _limits(
        self,
        data: Any,
        ref: "DMatrix | None",
        memory_limit: Size | None = None,
        device_memory_limit: Size | None = None,
        cache_dir: Path | None = None,
    ) -> _native.MemoryLimits:
        self._memory_limit = memory_limit
        self._cache_dir = cache_directory(cache_dir, data, None if ref is None else ref._cache_dir)
        return memory_limits(memory_limit, device_memory_limit, self._cache_dir, data)

    def _open(
        self,
        path: str,
        limits: _native.MemoryLimits,
        reference: _native.Matrix | None,
        info: dict[str, Any],
        environment: _native.Environment,
    ) -> None:
        with path_to_read(path, self._cache_dir) as local:
            self._matrix = _native.Matrix.open(local, limits, reference, environment)
        self.set_info(**info)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be pickled or copied")

    @tolerate_positional
    def set_info(
        self,
        *,
        label: Any = None,
        weight: Any = None,
        base_margin: Any = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_names: Sequence[str] | None = None,
        feature_types: Sequence[str] | None = None,
        feature_weights: Any = None,
    ) -> None:
        """Set what the constructor can. None leaves a field alone; an empty array removes it."""
        self._set_fields(
            label=label,
            weight=weight,
            base_margin=base_margin,
            group=group,
            qid=qid,
            label_lower_bound=label_lower_bound,
            label_upper_bound=label_upper_bound,
            feature_weights=feature_weights,
        )
        if feature_names is not None:
            self.feature_names = feature_names
        if feature_types is not None:
            self.feature_types = feature_types

    def _set_fields(self, **fields: Any) -> None:
        tables = field_tables(fields, self.num_row())
        self._matrix.set_fields(tables, current_environment(self._nthread))

    def set_float_info(self, field: str, data: Any) -> None:
        """Set one of the fields that `set_info` takes, by name."""
        self._set_fields(**{field: data})

    set_float_info_npy2d = set_float_info

    def set_uint_info(self, field: str, data: Any) -> None:
        """Set "group", "qid" or "group_ptr" (each query's first row, then the number of rows)."""
        if field == "group_ptr":
            field, data = "group", np.diff(np.asarray(data, dtype=np.int64))
        self._set_fields(**{field: data})

    def set_label(self, label: Any) -> None:
        self._set_fields(label=label)

    def set_weight(self, weight: Any) -> None:
        self._set_fields(weight=weight)

    def set_base_margin(self, margin: Any) -> None:
        self._set_fields(base_margin=margin)

    def set_group(self, group: Any) -> None:
        self._set_fields(group=group)

    def get_float_info(self, field: str) -> np.ndarray:
        """A NumPy copy of a field, with two dimensions if it has several columns, or empty."""
        planes, columns = self._matrix.floats(field)
        return np.ascontiguousarray(planes.reshape(columns, -1).T) if columns > 1 else planes

    def get_uint_info(self, field: str) -> np.ndarray:
        """Only "group_ptr": each query's first row, then the number of rows."""
        if field != "group_ptr":
            raise XGBoostError(f"there is no integer field named {field!r}, only 'group_ptr'")
        return self._matrix.query_starts().astype(
            np.uint32 if self.num_row() < 2**32 else np.uint64
        )

    def get_label(self) -> np.ndarray:
        return self.get_float_info("label")

    def get_weight(self) -> np.ndarray:
        return self.get_float_info("weight")

    def get_base_margin(self) -> np.ndarray:
        return self.get_float_info("base_margin")

    def get_group(self) -> np.ndarray:
        """The size of each query."""
        return np.diff(self.get_uint_info("group_ptr"))

    def get_data(self) -> Any:
        """The values that are present, as a SciPy CSR matrix.

        A `QuantileDMatrix` gives the smallest value of each value's bin.
        """
        import scipy.sparse

        shape = (self.num_row(), self.num_col())
        return scipy.sparse.csr_matrix(self._matrix.sparse_rows(), shape=shape)

    def get_quantile_cut(self) -> tuple[np.ndarray, np.ndarray]:
        """The limits of the bins, as (each column's first position, limits).

        A `DMatrix` has them once it has been trained on.
        """
        return self._matrix.quantile_cuts()

    def get_categories(self, export_to_arrow: bool = False) -> Categories:
        return Categories(self._matrix.feature_names, self._matrix.categories)

    def num_row(self) -> int:
        return self._matrix.rows

    def num_col(self) -> int:
        return self._matrix.columns

    def num_nonmissing(self) -> int:
        return self._matrix.count_present_values()

    def slice(self, rindex: Any, allow_groups: bool = False) -> "DMatrix":
        """A matrix of these rows, in this order. With `allow_groups` its queries are dropped."""
        rows = np.asarray(rindex)
        if rows.ndim != 1 or (rows.size > 0 and rows.dtype.kind not in "iu"):
            raise XGBoostError("rindex must be a list of row numbers")
        if not allow_groups and self._matrix.query_starts().size > 0:
            raise XGBoostError("slicing drops the matrix's groups: pass allow_groups=True")
        numbers = np.ascontiguousarray(rows, dtype=np.int64)
        return self._wrapping(self._matrix.slice(numbers, current_environment(self._nthread)))

    def _wrapping(self, matrix: _native.Matrix) -> "DMatrix":
        other = DMatrix.__new__(DMatrix)
        other._nthread, other._matrix = self._nthread, matrix
        return other

    def save_binary(self, fname: Path, silent: bool = True) -> None:
        """Write the matrix to a file, whose name any matrix class takes as its `data`.

        A binned matrix is saved binned. The format is Hornbeam's own, and XGBoost cannot read it.
        """
        with path_to_write(fname) as path:
            self._matrix.save(path, current_environment(self._nthread))

    @property
    def feature_names(self) -> Sequence[str] | None:
        return self._matrix.feature_names or None

    @feature_names.setter
    def feature_names(self, feature_names: Sequence[str] | None) -> None:
        self._matrix.set_feature_names(text_list(feature_names, "feature_names"))

    @property
    def feature_types(self) -> Sequence[str] | None:
        return self._matrix.feature_types or None

    @feature_types.setter
    def feature_types(self, feature_types: Sequence[str] | None) -> None:
        self._matrix.set_feature_types(type_list(feature_types, self.num_col()))


def engine_matrix(data: DMatrix, role: str) -> _native.Matrix:
    if not isinstance(data, DMatrix):
        raise TypeError(f"{role} must be a DMatrix, not {type(data).__name__}")
    return data._matrix


def matrix_for(
    model: _native.Booster, data: DMatrix, role: str, by_name: bool = True
) -> _native.Matrix:
    """As in XGBoost, a matrix must have names if the model is to find its columns by name."""
    matrix = engine_matrix(data, role)
    if by_name:
        _native.require_column_names(model, matrix)
    return matrix
