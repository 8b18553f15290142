"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SIGNS_OF_MONEY = "\u00a2-\u00a5\u09f3\u0e3f\u20a0-\u20c0\uffe5"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\$|[{_SIGNS_OF_MONEY}]|{_CODES}|Rs\.?|kr\.?)"
_SAME_CURRENCY = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£"}
_SPACE = r"[ \x{A0}\x{202F}\x{2009}]"
_THOUSANDS_MARK = rf"(?:{_SPACE}|['\x{{2019}}])"
_DASH = r"[-\x{2212}\x{2013}\x{2014}]"
_SIGNS = r"[-+(\x{2212}\x{2013}]*"
# Letters, and most of what is not ASCII. Unicode's own class takes milliseconds to compile.
LETTERS = r"A-Za-z\x{A1}-\x{1FFF}\x{2030}-\x{2211}\x{2460}-\x{D7FF}"
_UNIT = rf"""[{LETTERS}$/"'][{LETTERS}\d$/.^]*(?: [A-Za-z]+\.?)?"""
_FULL_WIDTH_DIGIT = r"[\x{FF10}-\x{FF19}]"
_LONGEST_UNIT = 12
_AMOUNT = (
    rf"^(?P<open>{_SIGNS})(?P<currency>{_CURRENCY})?{_SPACE}*(?P<sign>{_SIGNS}){_SPACE}*"
    rf"(?P<digits>[.,]?\d(?:[\d.,]|{_THOUSANDS_MARK}\d)*(?:[eE][-+]?\d+)?){_SPACE}*"
    rf"(?P<close>%?\)?|--?(?: |$)){_SPACE}*(?P<unit>{_UNIT})?(?P<end>\)?)$"
)
_ACCOUNTING_ZERO = rf"^(?:({_CURRENCY}){_SPACE}*{_DASH}|{_DASH}{_SPACE}*({_CURRENCY}))$"

# Each pattern and its replacement, leading to a sign, digits with their marks, and perhaps "%".
_REWRITES = (
    (r"^[\x{2212}\x{2013}]", "-"),
    (r"(\d[.,])--? ?$", r"\1"),  # 12,- is a price with no cents
    (r"^\((.*\d.*)\)$|^([\d.,]+)- ?$", r"-\1\2"),
    (r"^\+", ""),
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
)


def split_units(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each cell without its currency or unit, and that unit, which may be empty."""
    if not has_match(cells, r"[^-\d.,]"):
        return cells, pa.repeat("", len(cells))
    if has_match(cells, _FULL_WIDTH_DIGIT):
        cells = pc.utf8_normalize(cells, "NFKC")
    cells = pc.replace_substring_regex(cells, _ACCOUNTING_ZERO, r"\1\2 0")
    parts = pc.extract_regex(cells, _AMOUNT)

    def joined(*names: str) -> pa.Array:
        return pc.binary_join_element_wise(*(pc.struct_field(parts, name) for name in names), "")

    number = joined("open", "sign", "digits", "close", "end")
    return pc.coalesce(number, cells), joined("currency", "unit").fill_null("")


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def unit_key(unit: str) -> str:
    """The same for each spelling of a unit. A prefix's case tells milli from mega."""
    key = re.sub(r"(?<=[a-z]{2})s$", "", unit.lower().rstrip("."))
    return "M" + key[1:] if unit.startswith("M") and len(key) <= 3 else _SAME_CURRENCY.get(key, key)


def is_unit(suffix: str) -> bool:
    return 0 < len(suffix) <= _LONGEST_UNIT and suffix.lower() not in ("st", "nd", "rd", "th")


def numbers_in_unit(numbers: pa.Array, units: pa.Array, decimal: str, unit: str | None) -> pa.Array:
    """The values of split cells that have this decimal mark and unit, and null for other cells.

    Only zeros and amounts of money may lack their unit, since 950 beside 1.2k is not 950k.
    """
    values = parse_numbers(numbers, decimal)
    wanted = unit_key(unit or "")
    same = [each for each in pc.unique(units).to_pylist() if unit_key(each) == wanted]
    if unit and is_currency(unit):
        same.append("")
    is_bare_zero = pc.and_(pc.equal(values, 0), pc.equal(units, ""))
    return pc.if_else(
        pc.or_(pc.is_in(units, pa.array(same, units.type)), is_bare_zero), values, None
    )


def parse_numbers(cells: pa.Array, decimal: str) -> pa.Array:
    """The numbers that cells with no unit spell with this decimal mark, and null for others."""
    for pattern, replacement in _REWRITES if has_match(cells, r"^[^-\d]|[^\d%]$") else ():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    point, sep = (r"\.", ",") if decimal == "." else (",", r"\.")
    sep = f"(?:{sep}|{_THOUSANDS_MARK})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{sep}\d{{3}})+|[1-9]\d?(?:{sep}\d\d)+{sep}\d{{3}})"
    number = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+|%)?"
    is_number = pc.match_substring_regex(cells, f"(?i)^-?(?:{number}|inf|infinity)$")
    cells = pc.if_else(is_number, cells, None)
    for pattern, replacement in ((sep, ""), (point, "."), ("%", "e-2")):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells.cast(pa.float64())


def decimal_marks_shown(columns: Sequence[pa.ChunkedArray]) -> set[str]:
    """The marks that some cell uses in a way that cannot be a thousands separator."""
    texts = [own.cast(pa.string()) for own in columns if "string" in str(own.type)]
    cells = pa.chunked_array([chunk for own in texts for chunk in own.chunks], pa.string())
    cells = pc.utf8_trim_whitespace(
        pc.unique(cells.filter(pc.match_substring_regex(cells, r"[.,]\d")))
    )
    # Those who write dollars and pounds in front separate thousands with commas.
    marks = {"."} if has_match(cells, r"^[-(]?[$£] *\d{1,3},\d{3}\)?$") else set()
    for mark, other in (".,", ",."):
        short = rf"[\d{other}]*[{mark}](?:\d{{1,2}}|\d{{4,}})"
        long = rf"(?:0|\d{{4,}}|[\d{other}]+[{other}]\d{{3}})[{mark}]\d+"
        ending = rf"(?:[eE][-+]?\d+)?{_SPACE}*%?[-)]?{_SPACE}*(?:{_UNIT})?\)?$"
        if has_match(
            cells, rf"^{_SIGNS}(?:{_CURRENCY}{_SPACE}*{_SIGNS})?(?:{short}|{long}){ending}"
        ):
            marks.add(mark)
    # Columns that are already floats had points: a reader of commas would have parsed the rest too.
    floats = (own.to_numpy() for own in columns if pa.types.is_floating(own.type))
    return marks or ({"."} if any((abs(np.modf(own)[0]) > 0).any() for own in floats) else set())


def has_match(cells: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
