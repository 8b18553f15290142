"""From Spark's columns, through Arrow, to the arrays of a matrix."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, functions, types

from ..core import XGBoostError
from ._params import SharedParams

_DENSE_VECTOR = 1


def column_named(name: str) -> Column:
    """The column of just that name, dots and all."""
    return functions.col("`" + name.replace("`", "``") + "`")


def type_of(dataset: DataFrame, name: str) -> types.DataType:
    if name not in dataset.columns:
        raise XGBoostError(f"the data has no column {name!r}")
    return dataset.schema[name].dataType


def of_type(dataset: DataFrame, name: str, kind: type, description: str) -> Column:
    if not isinstance(type_of(dataset, name), kind):
        raise XGBoostError(f"the column {name!r} must hold {description}")
    return column_named(name)


def numbers(dataset: DataFrame, name: str) -> Column:
    """Floats, or an array of floats in each row."""
    kind = type_of(dataset, name)
    if isinstance(kind, VectorUDT):
        return vector_to_array(column_named(name), "float32")
    is_array = isinstance(kind, types.ArrayType)
    element = kind.elementType if isinstance(kind, types.ArrayType) else kind
    if not isinstance(element, types.NumericType | types.BooleanType):
        raise XGBoostError(
            f"the column {name!r} holds {kind.simpleString()}, not numbers: for categories, use"
            " StringIndexer and give the type 'c' in feature_types"
        )
    return column_named(name).cast("array<float>" if is_array else "float")


def features(dataset: DataFrame, params: SharedParams) -> Column:
    names, name = params._value("features_cols"), params.getFeaturesCol()
    if params._value("enable_sparse_data_optim"):
        if params._value("missing") != 0:
            raise XGBoostError("enable_sparse_data_optim needs missing=0: absent values are zeros")
        if names or not isinstance(type_of(dataset, name), VectorUDT):
            raise XGBoostError("enable_sparse_data_optim needs one column of vectors")
        return functions.unwrap_udt(column_named(name))
    if names:
        return functions.array(*(numbers(dataset, each) for each in names))
    if not isinstance(type_of(dataset, name), VectorUDT | types.ArrayType):
        raise XGBoostError(
            f"the column {name!r} must hold vectors or arrays; or give a list of names"
        )
    return numbers(dataset, name)


def feature_types(dataset: DataFrame, params: SharedParams) -> Any:
    """For a list of columns, those that a data frame would bring."""
    given, names = params._value("feature_types"), params._value("features_cols")
    if given is not None or not names:
        return given

    def type_name(kind: types.DataType) -> str:
        if isinstance(kind, types.BooleanType):
            return "i"
        return "int" if isinstance(kind, types.IntegralType) else "float"

    return [type_name(type_of(dataset, name)) for name in names]


def _width(lengths: np.ndarray, what: str) -> int:
    if lengths.min() != lengths.max():
        raise XGBoostError(
            f"the rows of {what} differ in length: {lengths.min()} and {lengths.max()}"
        )
    return int(lengths[0])


def _sparse_rows(vectors: pa.StructArray) -> Any:
    kind, size, indices, values = vectors.flatten()
    counts = pc.list_value_length(values).to_numpy()
    is_dense = kind.to_numpy() == _DENSE_VECTOR
    width = _width(np.where(is_dense, counts, size.fill_null(0).to_numpy()), "data")
    starts = np.concatenate([[0], counts.cumsum()])
    columns = np.arange(starts[-1]) - np.repeat(starts[:-1], counts)
    columns[np.repeat(~is_dense, counts)] = indices.filter(~is_dense).flatten().to_numpy()
    entries = values.flatten().to_numpy().astype(np.float32)
    return scipy.sparse.csr_matrix((entries, columns, starts), (len(counts), width))


def to_array(values: pa.Array, what: str) -> Any:
    """For at least one row. A null number is NaN."""
    is_nested = pa.types.is_nested(values.type)
    if values.null_count > 0 and (is_nested or what == "qid"):
        raise XGBoostError(f"a row's {what} is null")
    if pa.types.is_struct(values.type):
        return _sparse_rows(values)
    if not is_nested:
        return values.to_numpy(zero_copy_only=False)
    width = _width(pc.list_value_length(values).to_numpy(), what)
    return values.flatten().to_numpy(zero_copy_only=False).reshape(len(values), width)
