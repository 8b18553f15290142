"""Dates and times as people and spreadsheets write them."""

import functools
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

TIMESTAMP = pa.timestamp("us")
DURATION = pa.duration("us")

_YEAR = r"(?:1[6-9]|2[01])\d\d"  # narrow, so that codes such as 4711-02 are not months
_CLOCK = (
    r"(?P<clock>\d{1,5}:\d\d(?::\d\d)?)(?:[.,](?P<fraction>\d+))?[ \x{202F}]?(?P<half>[ap]\.?m\.?)?"
)
_TIME = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rf"(?:(?P<period>{_YEAR}(?:[-/]\d\d?|[-/ ]?[mqw]\d\d?|[-/ ][a-z]{{3,9}})"
    rf"|(?:\d\d?[-/]|q\d[-/ ]?|[a-z]{{3,9}}[-/., ]*){_YEAR}|[a-z]{{3,9}}(?:-| ?')\d\d)"
    r"|(?P<day>\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}"
    r"|\d{1,2}(?:st|nd|rd|th|\.)?[- /]?[a-z]{3,9}[-., /]*\d{2,4}"
    r"|[a-z]{3,9}\.?[- /]\d{1,2}(?:st|nd|rd|th)?[-, /]+\d{2,4})"
    rf"(?:(?:T|,? +){_CLOCK} ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?)$"
)
_MONTHS = "january february march april may june july august september october november december"
_MICROSECOND = timedelta(microseconds=1)


def parse_times(cells: pa.Array, order: str) -> pa.Array:
    """The instants that the cells spell, and null for other cells. Times with no zone are UTC.

    `order` is "dmy" or "mdy", for dates such as 01/02/2024. A month, a quarter or a week is its
    first day.
    """
    part = _parts(cells, _TIME)
    days = _each(part("day"), lambda text: _read_day(text, order) if text else None)
    days = pc.coalesce(days, _each(part("period"), _read_period))
    offsets = pc.add(_clocks(part, "hm"), _each(part("zone"), _read_zone))
    return pc.add(days, offsets).cast(TIMESTAMP)


def parse_clocks(cells: pa.Array, order: str) -> pa.Array:
    """Parses times of day and durations. `order` is "hm" or "ms", for cells such as 12:30."""
    part = _parts(cells, rf"(?i)^(?:(?P<days>\d{{1,6}}) days?,? )?{_CLOCK}$")
    days = _each(part("days"), lambda text: timedelta(days=int(text or 0)) // _MICROSECOND)
    return pc.add(days, _clocks(part, order)).cast(DURATION)


def _parts(cells: pa.Array, pattern: str) -> Callable[[str], pa.Array]:
    return functools.partial(pc.struct_field, pc.extract_regex(cells, pattern))


def _each(texts: pa.Array, read: Callable[[str], int | None]) -> pa.Array:
    """Parses one part of each cell, such as the day, into microseconds, once per distinct text."""
    coded = texts.dictionary_encode()
    return pa.array(map(read, coded.dictionary.to_pylist()), pa.int64()).take(coded.indices)


def _clocks(part: Callable[[str], pa.Array], order: str) -> pa.Array:
    clocks = pc.binary_join_element_wise(part("clock"), part("half"), " ")
    whole = _each(clocks, lambda text: _read_clock(text, order))
    return pc.add(whole, _each(part("fraction"), lambda text: int(text[:6].ljust(6, "0"))))


def _month_named(word: str) -> int:
    """The number of the month whose name starts with `word`, or 0."""
    return next((at for at, name in enumerate(_MONTHS.split(), 1) if name.startswith(word)), 0)


def _full_year(year: str) -> int:
    return datetime.strptime(year, "%y" if len(year) == 2 else "%Y").year


def _instant(day: date) -> int:
    return (day - date(1970, 1, 1)) // _MICROSECOND


@functools.lru_cache(maxsize=1 << 12)
def _read_period(text: str) -> int | None:
    word = "".join(re.findall(r"[a-z]", text.lower()))
    # A quarter may touch its year, as in Q12024.
    fields = sorted(re.findall(r"(?i)(?<=^q)\d|\d+", text), key=len)
    try:
        year = _full_year(fields.pop())
        number = int(fields[0]) if fields else _month_named(word)
        if word == "w":
            return _instant(date.fromisocalendar(year, number, 1))
        return _instant(date(year, 3 * number - 2 if word == "q" else number, 1))
    except (IndexError, ValueError):
        return None


@functools.lru_cache(maxsize=1 << 14)  # every block has much the same days
def _read_day(text: str, order: str) -> int | None:
    fields = re.findall(r"\d+", text)
    word = re.search(r"[a-z]{3,}", re.sub(r"(?<=\d)(st|nd|rd|th)", "", text.lower()))
    if word:
        day, month, year = fields[0], str(_month_named(word[0])), fields[1]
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
        return _instant(date(_full_year(year), int(month), int(day)))
    except ValueError:
        return None


def _read_clock(text: str, order: str) -> int | None:
    clock, _, half = text.lower().partition(" ")
    fields = [*map(int, re.findall(r"\d+", clock))]
    if len(fields) == 2 and order == "ms" and not half:
        fields = [*divmod(fields[0], 60), fields[1]]
    hours, minutes, seconds = [*fields, 0, 0, 0][:3]
    is_duration = len(fields) == 3 and not half
    if (hours > (12 if half else 24) and not is_duration) or minutes > 59 or seconds > 60:
        return None
    if half:
        hours = hours % 12 + (12 if half.startswith("p") else 0)
    return timedelta(hours=hours, minutes=minutes, seconds=seconds) // _MICROSECOND


def _read_zone(text: str) -> int:
    if not text.startswith(("+", "-")):
        return 0
    digits = text[1:].replace(":", "")
    offset = timedelta(hours=int(digits[:2]), minutes=int(digits[2:] or 0)) // _MICROSECOND
    return -offset if text[0] == "+" else offset
