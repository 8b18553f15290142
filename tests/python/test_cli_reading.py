"""Tables as people and spreadsheets save them."""

import csv
import io
import tempfile
from datetime import datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hornbeam._inputs.compression import COMPRESSED_SUFFIXES, compressing
from hornbeam._io.examples import TableExamples, features_besides
from hornbeam._io.files import open_files
from hornbeam._io.options import ReadingOptions
from hornbeam.cli._arguments import parse_arguments
from hornbeam.cli._examples import reading_options

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLEAN = 'town,size,y\n"Oslo, NO",1234.5,1\nBern,,0\n東京,-0.25,1\n'
EXPECTED = {"town": ["Oslo, NO", "Bern", "東京"], "size": [1234.5, None, -0.25], "y": [1, 0, 1]}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Reads a table whole and in tiny blocks, which must give the same values or error."""
    folder = tmp_path_factory.mktemp("tables")

    def outcome(path, flags, block_bytes):
        options = reading_options(parse_arguments(["train", path, "--model", "unused", *flags]))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ReadingOptions, "text_block_bytes", block_bytes)
            try:
                files = open_files([path], options)
                examples = TableExamples(files, features_besides(files, []))
                tables = [batch.features for batch in examples.batches()]
            except ValueError as error:
                return str(error)
        return pa.concat_tables(tables) if tables else pa.table({})

    def read(content, *flags, name="table.csv"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        whole, cut = (outcome(str(folder / name), flags, size) for size in (1 << 20, 1))
        assert cut == whole
        if isinstance(whole, str):
            raise ValueError(whole)
        return whole.to_pydict()

    return read


def compress(content, name):
    with tempfile.TemporaryFile() as file:
        with compressing(file, name) as stream:
            stream.write(content)
        file.seek(0)
        return file.read()


def one_column(cells, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["x", "y"], *([cell, "a"] for cell in cells)])
    return text.getvalue()


SAVED_AS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "unicode text": CLEAN.encode("utf-16"),
    "big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "units": CLEAN.replace("y\n", "y\n,kg,\n", 1),
    "sums": CLEAN + "Total,1234.25,2\n",
    "old mac": CLEAN.replace("\n", "\r").rstrip(),
    "tabs": "town\tsize\ty\nOslo, NO\t1234.5\t1\nBern\tNA\t0\n東京\t-0.25\t1\n",
    "bars": "town | size | y\nOslo, NO | 1234.5 | 1\nBern | - | 0\n東京 | -0.25 | 1\n",
    "decimal commas": "town;size;y\nOslo, NO;1.234,5;1\nBern;#N/A;0\n東京;-0,25;1\n",
    "declared separator": "sep=:\ntown:size:y\nOslo, NO:1234.5:1\nBern:null:0\n東京:-.25:1\n",
    "title": "Sales by town\n# exported, by hand\n\n" + CLEAN,
    "padded title": "Sales by town,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nBern", "\n\n,,\n  \nBern") + ",,\n\n",
    "repeated header": CLEAN.replace("Bern", "town,size,y\nBern"),
    "separator after each line": CLEAN.replace("\n", ",\n"),
    "separator after each row": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "separator after the header": CLEAN.replace("y\n", "y,\n"),
    "index": ',town,size,y\n0,"Oslo, NO",1234.5,TRUE\n1,Bern,,false\n2,東京,-0.25,True\n',
    "money": 'town,size,y\n"Oslo, NO","$1,234.50",100%\nBern,n/a,0%\n東京,($0.25),100%\n',
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_gives_the_clean_table(read, form):
    assert read(SAVED_AS[form]) == EXPECTED


@pytest.mark.parametrize("suffix", COMPRESSED_SUFFIXES)
def test_compressed_files(read, suffix):
    name = f"table.CSV{suffix}"
    assert read(compress(CLEAN.encode(), name), name=name) == EXPECTED
    with pytest.raises(ValueError, match="table.CSV"):
        read(compress(CLEAN.encode(), name)[:-12], name=name)


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-02-01", "2024-02-13 15:30"),
        ("2024-02-01T01:00:00+01:00", "2024-02-13T15:30:00Z"),
        ("2024/2/1", "2024/2/13 15:30:00.000"),
        ("01/02/2024", "13/02/2024 15:30"),
        ("2/1/24", "2/13/24 3:30 PM"),
        ("01.02.2024", "13.02.2024 16:30 +0100"),
        ("1 Feb 2024", "13-FEB-24 15:30"),
        ("February 1st, 2024", "Tue, Feb 13, 2024, 3:30pm"),
    ],
)
def test_date_spellings(read, cells):
    expected = [datetime(2024, 2, 1), datetime(2024, 2, 13, 15, 30), None]
    assert read(one_column([*cells, "NA"]))["x"] == expected


@pytest.mark.parametrize(
    ("content", "message", "flags", "expected"),
    [
        (one_column(["1.234"], ";"), "line 2.*'1.234'.*--decimal", ["--decimal", ","], [1234]),
        (one_column(["1,234"], "\t"), "line 2.*'1,234'.*--decimal", ["--decimal", ","], [1.234]),
        (one_column(["1,234"]), "line 2.*'1,234'.*--decimal", ["--decimal", "."], [1234]),
        (
            one_column(["01/02/2024"]),
            "line 2.*'01/02/2024'.*--date-order",
            ["--date-order", "mdy"],
            [datetime(2024, 1, 2)],
        ),
        (
            one_column([*range(20), "tbd"]).replace("\r\n5,", "\n\n,\n5,"),
            "line 24: column 'x' has 'tbd'.*--missing",
            ["--missing", "tbd"],
            [*range(20), None],
        ),
        (one_column(["é"]).encode("cp1252"), "line 2.*--encoding", ["--encoding", "cp1252"], ["é"]),
    ],
)
def test_doubt_is_reported_and_an_option_settles_it(read, content, message, flags, expected):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, *flags)["x"] == expected


def test_other_columns_settle_the_decimal_mark(read):
    assert read("x;y\n1.234;0,5\n") == {"x": [1234], "y": [0.5]}
    assert read("x;y\n1.234;0.5\n") == {"x": [1.234], "y": [0.5]}


@pytest.mark.parametrize(
    "cells", [["None", "-", "some"], ["1", "2", "3+"], ["1.2.10", "1.3.11"], ["a\nb", 'c"d']]
)
def test_text_stays_text(read, cells):
    assert read(one_column(cells))["x"] == cells


def test_accents_are_the_same_however_they_are_stored(read):
    assert read(one_column(["Zu\u0308rich", "Zürich", "NA"]))["x"] == ["Zürich", "Zürich", None]


ROWS = "".join(f"town {row},{row % 3},{row % 2}\n" for row in range(9))


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (f"town,size,y\n,m2,\n{ROWS}", "line 2 gives units"),
        (f"town,size,y\n{ROWS}Total,9,4\n,,\n", "the last row sums"),
        (f"town,size,y\n{ROWS}Total,1,1\n", "'Total' but no sums"),
        (one_column(["won", "won."]), "count as one, such as 'won', 'won.'"),
        (f"town,size,y,\n{ROWS.replace(chr(10), ',' + chr(10))}a,1,1,note", "column 4 has no name"),
    ],
)
def test_what_is_changed_or_left_out_is_named(read, content, warning):
    with pytest.warns(UserWarning, match=warning):
        read(content)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content",
    [
        f"town,size,y\nOslo,NA,-\n{ROWS}",
        f"town,size,y\nTotal,9,4\n{ROWS}",
        one_column(["9th", "10th", "11th", "12th"]),
        one_column(["1a", "2b", "3a", "4a"]),
    ],
)
def test_ordinary_rows_raise_no_suspicion(read, content):
    read(content)


def test_other_formats_and_separators_are_named(read, run, tmp_path):
    with pytest.raises(ValueError, match="table.XLSX is a spreadsheet; save"):
        read(b"PK\3\4\xff", name="table.XLSX")
    with pytest.raises(ValueError, match="ARFF format"):
        read("% a study\n@RELATION study\n@attribute class {a,b}\n@data\n1,a\n2,b\n")
    with pytest.raises(ValueError, match="line 1 is not utf-8"):
        read(CLEAN.encode("utf-32"))
    (tmp_path / "spaced.txt").write_text("x y\n1 2\n3 4\n")
    assert "--separator" in run("train spaced.txt --label y --model m.json", status=1)
    run("train spaced.txt --label y --model m.json --rounds 1 --separator", " ")


def test_spaces_align_columns_or_stand_around_empty_cells(read):
    aligned = '  x  town\r\n1.5  "New  York" \r\n 12\tBern\r\n'
    assert read(aligned, "--separator", " ") == {"x": [1.5, 12], "town": ["New  York", "Bern"]}
    assert read("x y z\n1  3\n4 5 6\n", "--separator", " ")["y"] == [None, 5]


def test_a_single_column_is_not_split(read):
    assert read("town\nOslo; Norway\nBern\nAgra\n") == {"town": ["Oslo; Norway", "Bern", "Agra"]}


def test_missing_values_can_be_named_and_spared(read):
    table = read("x,y\n-999.0,NA\n1,null\n", "--missing", "-999", "--not-missing", "NA")
    assert table == {"x": [None, 1], "y": ["NA", None]}


def test_files_without_a_header(read):
    assert read("5,1.5\n6,2\n") == {"0": [5, 6], "1": [1.5, 2]}
    assert read("3,?\n6,2\n") == {"0": [3, 6], "1": [None, 2]}
    assert read("3,a,$1\n6,b,$2\n7,a,$3\n")["1"] == ["a", "b", "a"]
    assert list(read("town,2020\nOslo,1\nBern,2\n")) == ["town", "2020"]
    assert read("0,1\n6,2\n") == {"0": [6], "1": [2]}
    assert read("a,1\nb,2\n", "--no-header") == {"0": ["a", "b"], "1": [1, 2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("a,b\n1,2\n\n3\n4,5\n", "line 4 has 1 cells where 2"),
        ("a,b\n1,2\n4,5\nSource: a survey\n", "line 4 .*'Source: a survey'"),
        ("a,b,c\n1,2,3,4\n5,6,7,8\n", "line 2 has 4 cells where 3"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3 has a misplaced quote"),
        ("a,a\n1,2\n", "more than one column is named 'a'"),
    ],
)
def test_broken_files_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.text(',;\t"\n\r 1.a/-#\0', max_size=40))
def test_any_text_gives_a_table_or_a_message(read, content):
    try:
        table = read(content)
    except ValueError:
        return
    assert len({len(values) for values in table.values()}) <= 1
