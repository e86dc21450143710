import json
import os
import subprocess
import sys

import polars as pl
import pytest

from aspectra.data import open_table, write_table
from aspectra.errors import AspectraError

SUFFIXES = [".csv", ".tsv", ".csv.gz", ".jsonl", ".parquet", ".xlsx"]
FRAME = pl.DataFrame({"id": ["007", "1" * 20], "text": ['a,"b"\n\tc', "<r>很好</r>"], "note": [None, "x"]})


def read_frame(path):
    return open_table(path).read().frame


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_frames_round_trip(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    assert write_table(path, iter([FRAME, FRAME.clear(), FRAME])) == 4
    assert read_frame(path).to_dicts() == FRAME.to_dicts() * 2
    assert write_table(path, []) == 0
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_nested_cells_are_written_as_json(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    evidence = [[{"start": 0, "text": 'a "b"'}], None]
    vector = pl.Series([[0.5, 1], [2, 3]], dtype=pl.Array(pl.Float32, 2))
    write_table(path, [pl.DataFrame({"evidence": evidence, "vector": vector})])
    cells = [[cell and json.loads(cell) for cell in column] for column in read_frame(path)]
    assert cells == [evidence, [[0.5, 1], [2, 3]]]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx"])
def test_bytes_are_written_as_utf8_or_base64(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    write_table(path, [pl.DataFrame({"text": ["é".encode()], "photo": [{"bytes": b"\xff\xd8"}]})])
    assert read_frame(path).rows() == [("é", '{"bytes": "/9g="}')]


def test_formulas_are_escaped_unless_raw(tmp_path):
    cells = ["=1+1", "@a", "+ good", "- bad", "-2", "a=b", None]
    escaped_cells = ["'=1+1", "'@a", "'+ good", "'- bad", "-2", "a=b", None]
    frame, first_path, second_path = pl.DataFrame({"=t": cells, "n": [-1] * 7}), tmp_path / "1.csv", tmp_path / "2.csv"
    write_table(first_path, [frame], source=open_table(frame))
    assert read_frame(first_path).to_dict(as_series=False) == {"'=t": escaped_cells, "n": ["-1"] * 7}
    write_table(first_path, [frame], raw=True)
    assert read_frame(first_path)["=t"].to_list() == cells
    write_table(second_path, [read_frame(first_path).with_columns(added=pl.col("=t"))], source=open_table(first_path))
    result = read_frame(second_path)
    assert (result["'=t"].to_list(), result["added"].to_list()) == (escaped_cells, escaped_cells)


def test_byte_order_mark_is_preserved(tmp_path):
    (tmp_path / "in.csv").write_text("text\n很好\n", encoding="utf-8-sig")
    source = open_table(tmp_path / "in.csv")
    write_table(tmp_path / "out.csv", [source.read().frame], source=source)
    assert (tmp_path / "out.csv").read_bytes() == "\ufefftext\n很好\n".encode()


def test_dash_writes_csv_to_standard_output(capsysbinary):
    assert write_table("-", [pl.DataFrame({"a": [1]}), pl.DataFrame({"a": [None]})]) == 2
    assert capsysbinary.readouterr().out == b'a\n1\n""\n'


def test_path_is_validated_before_frames_are_consumed(tmp_path):
    write_table(tmp_path / "in.csv", [FRAME])
    frames = iter([FRAME])
    for name, message in (("out.txt", "which format"), ("in.csv", "would replace the input")):
        with pytest.raises(AspectraError, match=message):
            write_table(tmp_path / name, frames, source=open_table(tmp_path))
    assert next(frames) is FRAME


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_interrupt_keeps_existing_output(tmp_path, suffix):
    def iter_frames():
        yield FRAME
        raise KeyboardInterrupt

    path = tmp_path / f"out{suffix}"
    path.write_text("original")
    with pytest.raises(KeyboardInterrupt):
        write_table(path, iter_frames())
    assert (path.read_text(), list(tmp_path.iterdir())) == ("original", [path])


# A limit on file size stands in for a full disk. It applies to the whole process, hence the subprocess.
FULL_DISK_SCRIPT = """
import os, resource, sys
import polars as pl
from aspectra.data import write_table
from aspectra.errors import AspectraError

resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
for path in sys.argv[1:]:
    for frame_count, row_count in ((1, 1000), (50, 20), (1, 1)):
        frames = [pl.DataFrame({"a": [os.urandom(20).hex() for _ in range(row_count)]}) for _ in range(frame_count)]
        try:
            write_table(path, frames)
            os.remove(path)
            assert row_count == 1
        except AspectraError as error:
            assert "Cannot write" in str(error)
"""


def test_short_write_to_unbuffered_standard_output_raises(tmp_path):
    pytest.importorskip("resource")
    script = (
        "import resource, polars as pl; from aspectra.data import write_table;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)); write_table('-', [pl.DataFrame({'a': range(5000)})])"
    )
    command, environment = [sys.executable, "-B", "-c", script], os.environ | {"PYTHONUNBUFFERED": "1"}
    with (tmp_path / "out.csv").open("wb") as file:
        result = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, env=environment, text=True, check=False)
    assert "AspectraError: Cannot write to standard output" in result.stderr


def test_full_disk_raises_aspectra_error_and_leaves_no_file(tmp_path):
    pytest.importorskip("resource")
    paths = [tmp_path / f"out{suffix}" for suffix in SUFFIXES]
    command = [sys.executable, "-B", "-c", FULL_DISK_SCRIPT, *paths]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    assert not list(tmp_path.iterdir())
