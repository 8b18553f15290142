"""QuantileDMatrix: rows that are binned at once."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from . import _environment, _native
from ._iterator import DataIter, one_pass
from ._keywords import tolerate_positional
from ._matrix import DMatrix, engine_matrix
from ._matrix_inputs import FeatureTypes, features_of, field_tables, refuse_column_split
from ._native import Table, XGBoostError

_Batch: TypeAlias = tuple[Table, dict[str, Table]]
# Takes whether the fields are wanted, which they are on the first pass only.
_Batches: TypeAlias = Callable[[bool], Iterator[_Batch]]


def _one_batch(data: Any, options: dict[str, Any]) -> _Batches:
    table, fields = features_of(data, **options)
    batch = table, field_tables(fields, table.rows)
    return lambda with_fields: iter([batch])


def _batches_of(iterator: DataIter, options: dict[str, Any]) -> _Batches:
    def batches(with_fields: bool) -> Iterator[_Batch]:
        for given in one_pass(iterator):
            table, fields = features_of(**given, **options, check_precision=with_fields)
            yield table, field_tables(fields, table.rows) if with_fields else {}

    return batches


class QuantileDMatrix(DMatrix):
    """A matrix that keeps only each value's bin, and never makes a float copy of the features.

    It gives the same model as a `DMatrix` of the same rows. It cannot be sliced.

    Parameters
    ----------
    data
        As for `DMatrix`, or a `DataIter`, which then supplies the labels and other fields too.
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
        refuse_column_split(data_split_mode)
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
        if not isinstance(data, DataIter):
            batches = _one_batch(data, options | info)
        elif given := [name for name, value in info.items() if value is not None]:
            raise XGBoostError(f"with a DataIter, pass {', '.join(given)} to input_data instead")
        else:
            batches = _batches_of(data, options)
        reference = None if ref is None else engine_matrix(ref, "ref")
        self.ref = None if ref is None else weakref.ref(ref)
        self._nthread = nthread
        self._matrix = _native.Matrix.binned_from(
            batches, max_bin, reference, _environment.current(nthread)
        )


class ExtMemQuantileDMatrix(DMatrix):
    """Not supported."""

    def __init__(self, data: DataIter, **options: Any) -> None:
        raise XGBoostError(
            "ExtMemQuantileDMatrix is not supported: QuantileDMatrix takes the same iterator, and "
            "keeps about one byte of memory for each value"
        )
