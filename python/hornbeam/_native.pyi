from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

version: str

class XGBoostError(ValueError): ...
class _FileError(XGBoostError, OSError): ...

def cuda_device_count() -> int: ...

# Tables

class BorrowedArray:
    @property
    def ndim(self) -> int: ...
    @staticmethod
    def from_cuda(
        address: int,
        kind: str,
        item_bytes: int,
        shape: Sequence[int],
        strides: Sequence[int],
        owner: object,
        /,
    ) -> BorrowedArray: ...
    @staticmethod
    def from_dlpack(tensor: object, /) -> BorrowedArray: ...

_Array: TypeAlias = np.ndarray | BorrowedArray

class Column:
    type: str
    sorts_categories: bool
    @property
    def name(self) -> str: ...
    @staticmethod
    def from_array(name: str, values: _Array, validity: _Array | None = None) -> Column: ...
    @staticmethod
    def from_arrow(name: str, stream: object, /) -> Column: ...
    def set_categories(self, values: list[str] | np.ndarray, /) -> None: ...

class Table:
    @property
    def rows(self) -> int: ...
    @property
    def columns(self) -> int: ...
    @staticmethod
    def from_dense(values: _Array, missing: float, /) -> Table: ...
    @staticmethod
    def from_sparse(
        row_starts: _Array, column_numbers: _Array, values: _Array, columns: int, missing: float, /
    ) -> Table: ...
    @staticmethod
    def from_columns(columns: Sequence[Column], rows: int, missing: float, /) -> Table: ...
    def described(self, names: list[str] | None, types: list[str] | None) -> Table: ...
    def columns_merged_by_float32(self) -> list[str]: ...

def parse_libsvm(
    blocks: Iterable[bytes], missing: float, first_index: int, columns: int, /
) -> tuple[Table, np.ndarray | None, np.ndarray | None, np.ndarray | None]: ...
