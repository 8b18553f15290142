"""Dates and times as people and spreadsheets write them."""

import functools
import re
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

TIMESTAMP = pa.timestamp("us")

_PARTS = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?P<day>\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}"
    r"|\d{1,2}(?:st|nd|rd|th|\.)?[- /]?[a-z]{3,9}[-., /]*\d{2,4}"
    r"|[a-z]{3,9}\.?[- /]\d{1,2}(?:st|nd|rd|th)?[-, /]+\d{2,4})"
    r"(?:(?:T|,? +)(?P<clock>\d{1,2}:\d\d(?::\d\d)?)(?:[.,](?P<fraction>\d+))?"
    r"[ \x{202F}]?(?P<half>[ap]m)? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?$"
)
_MONTHS = "january february march april may june july august september october november december"
_MICROSECOND = timedelta(microseconds=1)


def written_times(cells: pa.Array, order: str) -> pa.Array:
    """The instants that the cells spell, and null for other cells. Times with no zone are UTC.

    `order` is "dmy" or "mdy", for dates such as 01/02/2024.
    """
    parts = pc.extract_regex(cells, _PARTS)
    total = pa.scalar(0, pa.int64())
    clock = pc.binary_join_element_wise(
        *(pc.struct_field(parts, name) for name in ("clock", "half")), " "
    )
    # Each part has few distinct values, however many the cells have.
    for texts, read in (
        (pc.struct_field(parts, "day"), lambda text: _read_day(text, order)),
        (clock, _read_clock),
        (pc.struct_field(parts, "fraction"), lambda text: int(text[:6].ljust(6, "0"))),
        (pc.struct_field(parts, "zone"), _read_zone),
    ):
        coded = texts.dictionary_encode()
        microseconds = pa.array([read(text) for text in coded.dictionary.to_pylist()], pa.int64())
        total = pc.add(total, microseconds.take(coded.indices))
    return total.cast(TIMESTAMP)


@functools.lru_cache(maxsize=1 << 14)  # every block has much the same days
def _read_day(text: str, order: str) -> int | None:
    fields = re.findall(r"\d+", text)
    word = re.search(r"[a-z]{3,}", re.sub(r"(?<=\d)(st|nd|rd|th)", "", text.lower()))
    if word:
        named = [name.startswith(word[0]) for name in _MONTHS.split()]
        if not any(named):
            return None
        day, month, year = fields[0], str(named.index(True) + 1), fields[1]
    elif len(fields[0]) == 4:
        year, month, day = fields
    elif "." in text:
        day, month, year = fields
        # Version numbers such as 1.2.10 are not dates.
        if len(year) < 4 and len(text) < len("01.02.24"):
            return None
    else:
        day, month, year = fields if order == "dmy" else (fields[1], fields[0], fields[2])
    try:
        full_year = datetime.strptime(year, "%y" if len(year) == 2 else "%Y").year
        return (date(full_year, int(month), int(day)) - date(1970, 1, 1)) // _MICROSECOND
    except ValueError:
        return None


def _read_clock(text: str) -> int | None:
    clock, _, half = text.lower().partition(" ")
    hours, minutes, seconds = [*map(int, re.findall(r"\d+", clock)), 0, 0, 0][:3]
    if hours > (12 if half else 24) or minutes > 59 or seconds > 60:
        return None
    if half:
        hours = hours % 12 + (12 if half == "pm" else 0)
    return timedelta(hours=hours, minutes=minutes, seconds=seconds) // _MICROSECOND


def _read_zone(text: str) -> int:
    if not text.startswith(("+", "-")):
        return 0
    digits = text[1:].replace(":", "")
    offset = timedelta(hours=int(digits[:2]), minutes=int(digits[2:] or 0)) // _MICROSECOND
    return -offset if text[0] == "+" else offset
