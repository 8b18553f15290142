"""Turns the user's arrays, frames and files into the engine's tables."""

from .files import FileData, load_uri
from .prediction import prediction_table
from .tables import to_field_table, to_table

__all__ = ["FileData", "load_uri", "prediction_table", "to_field_table", "to_table"]
