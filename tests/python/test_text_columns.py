"""Columns of text: what they are read as, in a frame and in a file alike."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from hornbeam._inputs.text.expectation import ANYTHING, Expectation
from hornbeam._inputs.text.formats import ColumnFormat
from hornbeam._inputs.text.frames import read_column
from hornbeam._inputs.text.inference import TypeInference
from hornbeam._inputs.text.notation import Notation
from hornbeam._inputs.text.summary_rows import ends_with_sums, starts_with_units

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NUMBERS = np.random.default_rng(0).permutation(900)[:120] + 100


def column(cells):
    return pa.chunked_array([pa.array(cells, pa.string())])


def read(cells, expected=ANYTHING):
    values, format, _ = read_column("x", column(cells), expected, Notation())
    return values.to_pylist(), format


def first_of(year, month):
    return datetime(year, month, 1)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([" 1.5", "2 ", "n/a", None], [1.5, 2, None, None]),
        ([" $ 1,234.50 ", " $ -   ", "$ (12.00)", "($3.00)", "7"], [1234.5, 0, -12, -3, 7]),
        (["1.234,50 €", "- €", "-2,00 EUR"], [1234.5, 0, -2]),
        (["12,-", "3,50", "4-"], [12, 3.5, -4]),
        (["12 kg", "3.5KG", "0", "-"], [12, 3.5, 0, None]),
        (["－１２．５", "3"], [-12.5, 3]),
        (["1 day", "2 days"], [1, 2]),
        (["-3,5 °C", "20 °C"], [-3.5, 20]),
        (["80 m²", "1 200 m²"], [80, 1200]),
        (["12 %", "50%"], [0.12, 0.5]),
        (["4000000001", "9007199254740993"], [4000000001, 9007199254740993]),
        (["01", "12", "01", "12"], [1, 12, 1, 12]),
        (["0001", "0002", "0013"], [1, 2, 13]),
        *(
            ([february, None], [first_of(1993, 2), None])
            for february in ("1993-02", "1993/2", "02/1993", "Feb 1993", "Feb-93", "1993M02")
        ),
        (["February 1993", "1993 Sept"], [first_of(1993, 2), first_of(1993, 9)]),
        (["2020Q2", "Q3 2020", "2020-q4"], [first_of(2020, month) for month in (4, 7, 10)]),
        (["2024-W01", "2024-W14"], [first_of(2024, 1), first_of(2024, 4)]),
        (
            ["9:30", "12:00 AM", "1:30:00 p.m."],
            [timedelta(hours=hours) for hours in (9.5, 0, 13.5)],
        ),
        (["2 days 01:30:00", "0:00:01.5"], [timedelta(2, 5400), timedelta(0, 1.5)]),
        (["59:30", "1:00:00"], [timedelta(minutes=59.5), timedelta(hours=1)]),
    ],
    ids=str,
)
def test_written_values(cells, expected):
    assert read(cells)[0] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "94110", "1234"] * 2,
        ["1st", "2nd", "3rd"],
        ["950", "1.2k"],
        ["$5", "€5"],
        ["5 mW", "7 MW"],
        ["4711-02", "4712-03"],
        ["none", "unknown"],
        ["< 1 year", "1 year", *(f"{years} years" for years in range(2, 10)), "10+ years"] * 2,
        [f"{row}{seat}" for row in range(1, 31) for seat in "ABCDEF"] * 2,
        [f"C{number:05}" for number in NUMBERS],
        [f"{number}-VHVEG" for number in NUMBERS],
        [f"{number} {chr(65 + number % 26)}lm Street" for number in NUMBERS],
        [f"{number * 2654435761 % 2**32:08x}" for number in NUMBERS],
        [f"person{number}@example.org" for number in NUMBERS],
        [first + second for first in "aAbBcCdD" for second in "wWxXyY"],
        [*"abcdefghijkl", *"ABCDEFGHIJKL"],
    ],
    ids=lambda cells: cells[0],
)
def test_categories_stay_as_they_are(cells):
    assert read(cells) == (cells, ColumnFormat("text"))


@pytest.mark.parametrize(
    "cells",
    [
        ["<5", "<10", ">500", "tbd", *map(str, NUMBERS)],
        ["about 2.5", *["1.5", "2.5", "3"] * 10],
        [*["not measured"] * 200, *map(str, NUMBERS)],
        [f"{number} {'kg' if number % 2 else 'lb'}" for number in NUMBERS] * 3,
        [f"{'$€'[number % 2]}{number}" for number in NUMBERS],
        [f"{number}{'.,'[number % 2]}5" for number in NUMBERS] * 3,
        [f"{number / 10}{'kMB'[number % 3]}" for number in NUMBERS],
        [f"{number}-{number + 5}" for number in NUMBERS],
        [f"Wed Oct 10 20:{number // 60:02}:{number % 60:02} +0000 2018" for number in NUMBERS],
        [f"{month} {year}" for month in ("Mai", "Juni", "Juli") for year in range(2000, 2009)],
        [f"~{number}" for number in NUMBERS],
        [f"approx. {number}" for number in NUMBERS],
        [f"T={number / 7:.2f}" for number in NUMBERS],
        [f"{number // 60}h {number % 60}m" for number in NUMBERS],
        [f"{number // 12}' {number % 12}\"" for number in NUMBERS],
        [f"2021年{1 + number // 90}月{1 + number % 28}日" for number in NUMBERS],
        [f"{day}/01/2021" for day in range(13, 29)] + [f"01/{day}/2021" for day in range(13, 29)],
    ],
    ids=lambda cells: cells[0],
)
def test_measurements_that_cannot_be_read_are_refused(cells):
    with pytest.raises(ValueError, match="column 'x' has"):
        read(cells)


def test_the_commonest_spelling_stands_for_all():
    with pytest.warns(UserWarning, match="column 'x' has spellings that count as one"):
        values, _ = read(["NEW YORK", "New York ", "New York", "new  york.", "Bern", "?"])
    assert values == [*["New York"] * 4, "Bern", None]


def test_na_is_a_category_beside_real_nulls():
    assert read(["NA", "EU", None, ""])[0] == ["NA", "EU", None, None]


@pytest.mark.parametrize(
    ("training", "later", "expected"),
    [
        (["13/02/2021"], ["02/03/2021"], datetime(2021, 3, 2)),
        (["02/13/2021"], ["02/03/2021"], datetime(2021, 2, 3)),
        (["13/02/2021"], ["2021-03-02"], datetime(2021, 3, 2)),
        (["13/02/2021"], ["02/03/2021", "02/13/2021"], datetime(2021, 2, 3)),
        (["1.234,5"], ["1.234"], 1234),
        (["0,5"], ["1,234"], 1.234),
        (["0,5"], ["1.234"], 1.234),
        (["1,234.5"], ["1,234"], 1234),
        ([None, ""], ["Oslo"], None),
        (["12 kg"], ["3"], 3),
        (["12 kg"], ["3 Kg"], 3),
        (["45:10"], ["12:30"], timedelta(minutes=12.5)),
        (["12 kg"], ["3 lb"], "not a number in 'kg'"),
        (["$12"], ["€3"], "not a number in '\\$'"),
        (["12"], ["3 kg"], "not a number"),
        (["12:30"], ["45:10"], "not a time"),
        (["2021-03-02"], ["02/03/2021"], "may mean"),
    ],
    ids=str,
)
def test_later_rows_are_read_as_in_training(training, later, expected):
    like = Expectation.like(read(training)[1])
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            read(later, like)
    else:
        assert read(later, like)[0][0] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["", "1", "0", "2,5", "7"],
        ["0", "0", "3 kg"],
        ["1", "2", "3 kg"],
        ["1,5", "2", "$3"],
        ["94110", "94110", "94110", "00501"],
        ["-", "none", "a"],
        ["-", "none", "1"],
        ["01/02/2021", "2021-02-03", "01/13/2021"],
    ],
    ids=str,
)
def test_blocks_play_no_part(cells):
    inference, has_ended = TypeInference("x", ANYTHING, Notation(), str), False
    while not has_ended:
        for cell in cells:
            inference.add(column([cell]))
        has_ended = not inference.needs_another_pass()
    converter, _ = inference.result()
    values = [converter.convert(column([cell]))[0].as_py() for cell in cells]
    assert (values, converter.format) == read(cells)


@pytest.mark.parametrize(
    ("first", "is_units"),
    [
        (["", "kg", "EUR"], True),
        (["", "-", "EUR"], True),
        (["name", "[m2]", "1/s"], True),
        (["", "-", "-"], True),
        (["----", "--", "---"], True),
        (["", "", ""], False),
        (["Oslo", "heavy", "free"], False),
        (["Agra", "heavy", ""], False),
        (["", "tbd", "tbd"], False),
        (["", "<5", ""], False),
        (["", "kg", "3"], False),
    ],
    ids=str,
)
def test_a_row_of_units(first, is_units):
    rows = [first, ["Oslo", "1", "2,5"], ["Bern", "", "$3"]]
    assert starts_with_units(rows, Notation()) == is_units


@pytest.mark.parametrize(
    ("rows", "last", "is_sums"),
    [
        (9, ["Total", "45", ""], True),
        (9, ["", "45", "22,5"], True),
        (9, ["All", "5", "22,5"], True),
        (2, ["Total", "3", "1,5"], True),
        (2, ["Oslo", "3", "1,5"], False),
        (9, ["Total", "4", "2"], False),
        (9, ["", "99999", "99999"], False),
    ],
    ids=str,
)
def test_a_row_of_sums(rows, last, is_sums):
    table = [["Oslo", str(n), f"{n / 2}".replace(".", ",")] for n in range(1, rows + 1)]
    columns = [column(cells) for cells in zip(*table, last)]
    found = ends_with_sums(columns, lambda chosen: [[columns[at] for at in chosen]], Notation())
    assert found == is_sums


def test_doubling_values_are_not_sums():
    columns = [column([str(2**power) for power in range(20)])]
    assert not ends_with_sums(columns, lambda chosen: [columns], Notation())
