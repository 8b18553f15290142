"""Stops numbers or dates that failed to parse from silently becoming categories."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.warnings import warn
from .formats import VARIANTS, ColumnFormat
from .notation import Notation
from .numbers import LETTERS, has_match, is_unit, parse_numbers, split_units

PADDED_CODE = r"^0\d{2,}$"  # months and hours have two digits

_FEW_VALUES = 10
_MOST_STRAY_VALUES = 3
_MANY_NUMBERS = 64  # more than seats such as 12A have rows
_RARE = 0.05
_NEARLY_ALL = 0.8
_SAMPLED_VALUES = 2000

# Numbers with signs and a word after each, as in "<5", "1h 30m" and "10-20", a word before a
# fraction or a year, or a date or a time among words.
# Names such as "C0042", "7590-VHVEG" and "12 High Street" are not.
_WORD, _SIGN, _NO_WORD = f"[{LETTERS}]+", rf"[^{LETTERS}\d]*", f"[^{LETTERS}]*"
_NUMERIC = (
    rf"^(?:{_SIGN}[£€]?(?i:about|approx|around|ca|circa|over|under)?{_SIGN}"
    rf"(?:\d{_NO_WORD}{_WORD}{_SIGN}){{0,3}}\d(?:{_NO_WORD}|(?:{_NO_WORD}[\d /])?{_WORD}{_SIGN})"
    rf"|{_WORD}{_SIGN}\d+[.,]\d{_NO_WORD}|{_WORD}[-.,/ ]+(?:\d\d?[-.,/ ]+)?(?:19|20)\d\d"
    r"|.{0,20}\d[-/.:]\d\d?[-/.:]\d\d(?:\d\d)?\b.{0,12})$"
)
_HASH = r"(?i)^(?:0x)?[\da-f-]{6,}$"


def _share(flags: pa.Array) -> float:
    return pc.mean(flags).as_py() or 0.0


def check_categories(
    counts: Mapping[str, int], notation: Notation, describe: Callable[[str], str]
) -> None:
    """Raises a ValueError if the values, with these counts, look like numbers or dates."""
    texts = pa.array(list(counts), pa.string())
    values = notation.present(texts)
    is_present = values.is_valid()
    cells = np.fromiter(counts.values(), np.int64)[is_present.to_numpy(zero_copy_only=False)]
    texts, values = texts.filter(is_present), values.drop_null()
    sample = values[:: 1 + len(values) // _SAMPLED_VALUES]
    if _share(pc.match_substring_regex(sample, r"\d")) < 0.5:
        return

    numbers, units = split_units(sample)
    unit = max(pc.value_counts(units).to_pylist(), key=lambda each: each["counts"])["values"]
    readings = {
        format: format.read(sample, (numbers, units))
        for kind, variants in VARIANTS.items()
        for format in (
            ColumnFormat.written(kind, variant, unit if is_unit(unit) else None)
            for variant in variants
        )
    }
    format = min(readings, key=lambda format: readings[format].null_count)
    is_measured = _share(readings[format].is_valid()) >= 0.5
    unparsed = format.read(values).is_null() if is_measured else pa.repeat(True, len(values))
    first = describe(texts[max(pc.index(unparsed, True).as_py(), 0)].as_py())
    stray_count = unparsed.true_count
    fits = len(values) - stray_count

    # In any unit, and with either decimal mark or order of dates.
    if format.kind == "number" or not is_measured:
        either = pc.coalesce(*(parse_numbers(numbers, variant) for variant in VARIANTS["number"]))
    else:
        either = pc.coalesce(*(read for own, read in readings.items() if own.kind == format.kind))
    is_mixed = _share(either.is_valid()) >= _NEARLY_ALL and len(either.unique()) > _MANY_NUMBERS
    is_mixed &= len(units.unique()) <= _FEW_VALUES or format.kind != "number"  # unlike streets
    stray_share = cells[unparsed.to_numpy(zero_copy_only=False)].sum() / cells.sum()
    # A few whole numbers may be grades or counts, such as 1, 2 and 3+. Fractions are measured.
    has_fractions = stray_share <= _RARE and has_match(values, r"\d[.,]\d")
    has_strays = (fits > _FEW_VALUES or has_fractions) and stray_count <= max(
        _MOST_STRAY_VALUES, fits / 4
    )
    if (has_strays or is_mixed) and not has_match(values, PADDED_CODE):
        if is_measured:
            raise notation.error(f"{first}, which is not a {format.noun} like the rest", "stray")
        raise notation.error(f"{first} among numbers in several units or forms", "unread")

    is_hash = pc.and_(
        pc.match_substring_regex(sample, _HASH), pc.match_substring_regex(sample, "[a-fA-F]")
    )
    is_numeric = pc.or_(
        pc.and_not(pc.match_substring_regex(sample, _NUMERIC), is_hash), readings[format].is_valid()
    )
    is_distinct = len(values) > _FEW_VALUES and len(values) >= _NEARLY_ALL * cells.sum()
    if is_distinct and _share(is_numeric) > 0.5:
        problem = (
            f"{first}, which cannot be read as a number or a date, and nearly all its values "
            "differ, so as categories they would teach nothing"
        )
        raise notation.error(problem, "unread")
    if stray_share < 0.5 and not format.unit:
        warn(f"{first}, which is not a {format.noun}, so the column is read as categories")
