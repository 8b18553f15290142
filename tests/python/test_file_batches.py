"""Files read in batches: the same rows however they are cut, in bounded memory."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import hornbeam as hb
from hornbeam._data.file_batches import file_iterator
from hornbeam._data.iterator import one_pass
from hornbeam._io.options import ReadingOptions

pytestmark = pytest.mark.usefixtures("tiny_blocks")

RANDOM = np.random.default_rng(11)
ROWS = 120
FRAME = pd.DataFrame(
    {
        "count": RANDOM.integers(0, 9, ROWS),
        "late decimals": np.append(RANDOM.integers(0, 9, ROWS - 1), 0.5),
        "late values": np.append(np.full(80, np.nan), RANDOM.integers(0, 9, 40) / 4),
        "late text": [*RANDOM.choice(["1", "2"], 50), *RANDOM.choice(["b", "a"], 70)],
        "town": [None] * 30 + list(RANDOM.choice(["Oslo", 'a,"b"\nc', "東京"], 90)),
        "y": RANDOM.integers(0, 99, ROWS) / 8,
    }
)


def model_of(matrix):
    return hb.train({"max_depth": 4}, matrix, 3).save_raw()


def table_of(data, **options):
    return pa.concat_tables(batch["data"] for batch in one_pass(file_iterator(data, **options)))


def write(frame, path):
    if ".parquet" in path:
        frame.to_parquet(path, row_group_size=25)
    else:
        frame.to_csv(path, index=False, sep="\t" if ".tsv" in path else ",", float_format="%g")


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".tsv.gz"])
@pytest.mark.parametrize("cuts", [[], [0, 20, 21, 70]])
def test_files_give_the_model_of_the_whole_frame(suffix, cuts):
    for number, (begin, end) in enumerate(zip([0, *cuts], [*cuts, ROWS])):
        write(FRAME.iloc[begin:end, :: -1 if number % 2 else 1], f"part{number}{suffix}")
    iterator = file_iterator(f"part*{suffix}", label="y")
    assert len(list(one_pass(iterator))) > 5
    expected = model_of(hb.DMatrix(FRAME.drop(columns="y"), FRAME["y"]))
    assert model_of(hb.QuantileDMatrix(iterator)) == expected
    assert model_of(hb.ExtMemQuantileDMatrix(f"part*{suffix}", label="y")) == expected


def test_a_list_keeps_its_order_and_a_name_is_no_pattern():
    Path("b[1].csv").write_text("x,z\n1,0\n")
    Path("a.csv").write_text("Z,X\n0,2\n")
    assert table_of([Path("b[1].csv"), "a*"])["x"].to_pylist() == [1, 2]


def test_a_late_cell_settles_how_the_earlier_ones_are_read():
    Path("a.tsv").write_text("day\tsize\n" + "01/02/2024\t1,234\n" * 1100)
    Path("b.tsv").write_text("day\tsize\n01/13/2024\t1,5\n")
    first = table_of("*.tsv").to_pylist()[0]
    assert (first["day"].month, first["size"]) == (1, 1.234)
    with pytest.raises(ValueError, match="a.tsv: line 2: column 'day' .* may mean 2024-02-01"):
        table_of("a.tsv")


def test_many_distinct_written_numbers(monkeypatch):
    monkeypatch.setattr(ReadingOptions, "text_block_bytes", 40_000)
    amounts = [*range(6000), *[7] * 9000]
    Path("a.csv").write_text("x;y\n" + "".join(f"{amount},5;1\n" for amount in amounts))
    assert table_of("a.csv")["x"].to_pylist() == [amount + 0.5 for amount in amounts]


def test_parquet_types_are_widened_to_fit_every_file():
    pq.write_table(pa.table({"x": pa.array([1], pa.int8()), "t": pa.nulls(1)}), "a.parquet")
    coded = pa.array(["b"]).dictionary_encode()
    pq.write_table(pa.table({"x": [2.5], "t": coded}), "b.parquet")
    assert table_of("*.parquet").to_pydict() == {"x": [1, 2.5], "t": [None, "b"]}
    pq.write_table(pa.table({"x": ["c"], "t": ["c"]}), "c.parquet")
    with pytest.raises(ValueError, match="'x' holds int8 in a.parquet, .*string in c.parquet"):
        table_of("*.parquet")


def test_columns_that_cannot_be_decoded_together_take_turns(monkeypatch):
    write(FRAME, "data.parquet")
    expected = table_of("data.parquet")
    monkeypatch.setattr(ReadingOptions, "decoder_memory", 150_000)
    assert table_of("data.parquet") == expected


def test_partitioned_compressed_and_piped_files():
    FRAME[["count", "y"]].assign(year=np.arange(ROWS) // 60).to_parquet(
        "all", partition_cols="year"
    )
    assert table_of("all").to_pydict()["year"] == [0] * 60 + [1] * 60
    write(FRAME, "data.parquet")
    Path("data.parquet.gz").write_bytes(gzip.compress(Path("data.parquet").read_bytes()))
    assert table_of("data.parquet.gz") == table_of("data.parquet")
    reading, writing = os.pipe()
    os.write(writing, b"x,z\n1,a\n")
    os.close(writing)
    assert table_of(f"/dev/fd/{reading}").to_pylist() == [{"x": 1, "z": "a"}]
    os.close(reading)


def test_libsvm_files_are_as_wide_as_their_widest_line():
    lines = [f"{row % 3} qid:{row // 7} {row % 5}:{row} 9:0\n" for row in range(60)]
    lines[40] = "1 qid:5 30:2\n# a note\n"
    Path("a.svm").write_text("".join(lines[:25]))
    Path("b.svm").write_text("".join(lines[25:]))
    Path("all").write_text("".join(lines))
    streamed, whole = hb.QuantileDMatrix(file_iterator("*.svm")), hb.DMatrix("all?format=libsvm")
    assert_array_equal(streamed.get_group(), whole.get_group())
    assert model_of(streamed) == model_of(whole)


def test_a_reference_says_how_to_read_the_columns():
    write(FRAME, "train.csv")
    write(FRAME[:40].iloc[:, ::-1].assign(extra=1), "valid.csv")
    training = hb.ExtMemQuantileDMatrix("train.csv", label="y")
    valid = hb.ExtMemQuantileDMatrix("valid.csv", label="y", ref=training)
    model = hb.train({}, training, 3)
    assert_array_equal(model.predict(valid), model.predict(training)[:40])


GOOD = "x,y\n" + "".join(f"{row},1\n" for row in range(99))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": GOOD, "b.csv": "y\n1\n"}, "b.csv: there is no column 'x'"),
        ({"a.csv": GOOD, "b.csv": "x,y,z\n1,1,1\n"}, "a.csv: there is no column 'z'"),
        ({"a.csv": GOOD, "b.csv": GOOD + "\n1,\n"}, "b.csv: line 102: the label 'y' is missing"),
        ({"a.csv": GOOD + "1,yes\n"}, "a.csv: line 101: column 'y' has 'yes', .* not a number$"),
        ({"a.csv": GOOD + "oops,1\n"}, "a.csv: line 101: column 'x' has 'oops'"),
        ({"a.csv": GOOD + "1,2,3\n"}, "a.csv: line 101 has 3 cells"),
        ({"a.csv": GOOD + '1,"2\n' + GOOD}, "a.csv: line 101 has a misplaced quote"),
        ({"a.csv": GOOD, "b.svm": "1 1:1\n"}, "b.svm is LIBSVM, but a.csv is CSV"),
        ({"a.csv": "x,y\n"}, "a.csv: there are no rows"),
        ({"a.parquet": "PAR1 cut short"}, "a.parquet: .*[Pp]arquet"),
        ({"a.svm": "1 1:1\n" * 99 + "1 x:1\n"}, "a.svm: line 100: the index 'x'"),
        ({"a.svm": "1 1:1\n", "b.svm": "#\n1 qid:1 1:1\n"}, "b.svm: line 2: there is a qid"),
    ],
)
def test_faults_name_the_file_and_the_line(files, message):
    for name, content in files.items():
        Path(name).write_text(content)
    with pytest.raises(ValueError, match=message):
        hb.QuantileDMatrix(file_iterator("*", label=None if "a.svm" in files else "y"))


def test_a_pattern_must_match_and_a_file_must_not_change():
    with pytest.raises(FileNotFoundError, match="No file matches"):
        file_iterator("*.csv")
    Path("a.csv").write_text(GOOD)
    iterator = file_iterator("*.csv")
    Path("a.csv").write_text(GOOD + "1,1\n")
    with pytest.raises(ValueError, match="a.csv: it changed"):
        hb.QuantileDMatrix(iterator)


def test_the_limit_that_a_refusal_names_is_enough():
    write(FRAME, "a.parquet")
    with pytest.raises(ValueError, match="at least") as refusal:
        hb.ExtMemQuantileDMatrix("a.parquet", label="y", memory_limit="1MB")
    least = str(refusal.value).split()[-1]
    assert model_of(hb.ExtMemQuantileDMatrix("a.parquet", label="y", memory_limit=least))


def test_categories_that_outgrow_the_limit_are_refused():
    pq.write_table(pa.table({"id": [f"{row:9000}" for row in range(500)]}), "a.parquet")
    with pytest.raises(ValueError, match="'id' has at least .* too many for the memory limit"):
        table_of("a.parquet", memory_limit=64 << 20)


MEASURE = """
import re, sys
import hornbeam

def status(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

before = status("VmRSS")
from hornbeam._data.file_batches import file_iterator

reserved = 0
for path in sys.argv[1:]:
    iterator = file_iterator(path, label="0", memory_limit=300 << 20)
    reserved = max(reserved, iterator._reserved_bytes)
    while iterator.next(lambda **batch: None):
        pass
print(status("VmHWM") - before, reserved)
"""


def test_reading_stays_within_the_memory_that_it_reserves():
    # Either would take more if it were read whole, or one row group at a time.
    numbers = pa.array(np.arange(600_000, dtype=float))
    pq.write_table(pa.table({str(column): numbers for column in range(40)}), "a.parquet")
    Path("a.csv").write_text("0,1,2,3,4,5,6,7\n" + "1,1,1,1,1,1,1,1\n" * 1_000_000)
    printed = subprocess.check_output(
        [sys.executable, "-c", MEASURE, "a.parquet", "a.csv"],
        env={**os.environ, "PYTHONPATH": str(Path(hb.__file__).parents[1])},
    )
    added, reserved = map(int, printed.split())
    assert added <= reserved <= 205 << 20
