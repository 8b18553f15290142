"""Numbers as people and spreadsheets write them."""

import pyarrow as pa
import pyarrow.compute as pc

_CURRENCY = r"(?:R\$|US\$|\p{Sc}|\b(?:USD|EUR|GBP|CHF)\b)"
_SPACE = r"[ \x{A0}\x{202F}\x{2009}]"
_GROUP_MARK = rf"(?:{_SPACE}|['\x{{2019}}])"

# Each pattern and its replacement, leading to a sign, digits with their marks, and perhaps "%".
_REWRITES = (
    (r"^[\x{2212}\x{2013}]", "-"),
    (r"^\((.*\d.*)\)$", r"-\1"),
    (rf"^([-+]?){_CURRENCY}{_SPACE}?", r"\1"),
    (rf"{_SPACE}?{_CURRENCY}$", ""),
    (r"^([\d.,]+)-$", r"-\1"),
    (rf"{_SPACE}%$", "%"),
    (r"^\+", ""),
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
)


def written_numbers(cells: pa.Array, decimal: str) -> pa.Array:
    """The numbers that the cells spell with this decimal mark, and null for other cells."""
    for pattern, replacement in _REWRITES:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    group = f"(?:{group}|{_GROUP_MARK})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    number = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+|%)?"
    is_number = pc.match_substring_regex(cells, f"(?i)^-?(?:{number}|inf|infinity)$")
    cells = pc.if_else(is_number, cells, None)
    for pattern, replacement in ((group, ""), (point, "."), ("%", "e-2")):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells.cast(pa.float64())


def decimal_marks_shown(cells: pa.ChunkedArray) -> set[str]:
    """The marks that some cell uses in a way that cannot be a thousands separator."""
    marks = set()
    for mark, other in (".,", ",."):
        fraction = r"(?:\d{1,2}|\d{4,})"
        pattern = (
            rf"^[-+(]?\p{{Sc}}?(?:[\d{other}]*[{mark}]{fraction}|(?:0|\d{{4,}}|[\d{other}]+[{other}]\d{{3}})[{mark}]\d+)"
            rf"(?:[eE][-+]?\d+|{_SPACE}?[%\p{{Sc}}])?\)?$"
        )
        if pc.any(pc.match_substring_regex(cells, pattern)).as_py():
            marks.add(mark)
    return marks
