"""Turns the user's arrays, frames and files into the engine's tables."""

from .files import FileData, load_uri
from .scored import scored_table
from .tables import to_field_table, to_table

__all__ = ["FileData", "load_uri", "scored_table", "to_field_table", "to_table"]
