import gc
import gzip
import io
import sys
import tempfile
import zipfile

import polars as pl
import pytest

from aspectra.data import open_table
from aspectra.data.readers import archive
from aspectra.errors import AspectraError


def test_directory_and_glob_concatenate_matching_files(write_file, tmp_path):
    write_file("id,text\n1,a\n", "all/1.csv")
    write_file("id,text\n0,z\n", "all/_temporary/0.csv")
    write_file("notes", "all/README.md")
    pl.DataFrame({"Text": ["b"], "ID": [2]}).write_parquet(tmp_path / "all" / "2[x].parquet")
    for source in (tmp_path / "all", f"{tmp_path}/all/[12]*"):
        batch = open_table(source).read()
        assert batch.frame.rows() == [("1", "a"), ("2", "b")]
        assert batch.describe_row(1).endswith("2[x].parquet, row 1")
    write_file("id,text,more\n3,c,d\n", "all/3.csv")
    with pytest.raises(AspectraError, match="different columns: only one has 'more'"):
        open_table(tmp_path / "all")
    with pytest.raises(AspectraError, match="No file matches"):
        open_table(tmp_path / "*.tsv")


@pytest.mark.parametrize("write_method", ["write_csv", "write_ndjson", "write_parquet", "write_excel"])
def test_standard_input_can_be_read_twice(monkeypatch, write_method):
    buffer = io.BytesIO()
    getattr(pl.DataFrame({"id": ["007"], "text": ["Good"]}), write_method)(buffer)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(buffer.getvalue())))
    table = open_table("-")
    assert table.read().frame.rows() == table.read().frame.rows() == [("007", "Good")]


def test_review_text_as_source_suggests_list():
    with pytest.raises(AspectraError, match="put it in a list"):
        open_table("Lovely staff, tiny room")


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as writer:
        for name, content in members.items():
            writer.writestr(name, content)
    return buffer.getvalue()


MIXED_FILES = {
    "a.jsonl": '{"id": 1, "text": "a"}\n',
    "b.json": '{"id": 2, "text": "b"}\n{"id": 3, "text": "c"}\n',
    "c.json.gz": gzip.compress(b'[{"id": 4, "text": "d"}]'),
    "d.json": '{"reviews": []}',
    "more/e.txt": "id\ttext\n5\te\n",
    "more/part-00000": "id,text\n6,f\n",
    "_draft.csv": "id,text\n0,z\n",
    "account.json": '{"owner": "Hotel Aurora", "id": 9, "plan": "free"}',
    "logo.png": b"\x89PNG",
    "notes.txt": "Exported in May\n",
    "_SUCCESS": "",
    "__MACOSX/._a.jsonl": b"\0\5",
}


@pytest.mark.parametrize("container", ["directory", "zip"])
def test_every_file_is_read_or_reported(write_file, tmp_path, caplog, container):
    for name, content in MIXED_FILES.items():
        write_file(content, f"all/{name}")
    table = open_table(write_file(build_zip(MIXED_FILES), "all.zip") if container == "zip" else tmp_path / "all")
    assert table.columns == ["id", "text"]
    assert table.read(["text", "File"]).frame.rows() == [
        ("a", "a.jsonl"),
        ("b", "b.json"),
        ("c", "b.json"),
        ("d", "c.json.gz"),
        ("e", "more/e.txt"),
        ("f", "more/part-00000"),
    ]
    assert all(name in caplog.text for name in ("_draft.csv", "account.json", "logo.png", "notes.txt"))
    assert "_SUCCESS" not in caplog.text
    assert "MACOSX" not in caplog.text


def test_file_column_does_not_hide_a_stored_column(write_file, tmp_path):
    write_file("file,text\nx,a\n", "all/1.csv")
    write_file("file,text\ny,b\n", "all/2.csv")
    table = open_table(f"{tmp_path}/all/*.csv")
    assert table.read(["file", "file_"]).frame.rows() == [("x", "1.csv"), ("y", "2.csv")]
    assert table.read(["file_"]).frame.rows() == [("1.csv",), ("2.csv",)]
    assert not open_table(tmp_path / "all" / "1.csv").has_column("file_")


def test_glob_skips_system_files_and_reports_directories(write_file, tmp_path, caplog):
    for name in ("1.csv", "Thumbs.db", "desktop.ini", "~$1.xlsx", "older/2.csv"):
        write_file("id,text\n1,a\n", f"all/{name}")
    assert open_table(f"{tmp_path}/all/*").paths == [tmp_path / "all" / "1.csv"]
    assert "directories: 'older'" in caplog.text


def test_linked_directories_are_read_once(write_file, tmp_path):
    write_file("id,text\n1,a\n", "all/1.csv")
    write_file("id,text\n2,b\n", "other/2.csv")
    (tmp_path / "all" / "link").symlink_to(tmp_path / "other")
    (tmp_path / "all" / "cycle").symlink_to(tmp_path / "all")
    assert open_table(tmp_path / "all").read().frame["text"].to_list() == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [('[{"body": "b"}, {"body": "c"}]', "different columns"), ('[{"text": "b"}, {"te', "not valid JSON")],
)
def test_unreadable_json_file_of_a_directory_raises(write_file, tmp_path, content, message):
    write_file('{"text": "a"}\n', "all/1.jsonl")
    write_file(content, "all/2.json")
    with pytest.raises(AspectraError, match=rf"2\.json.*{message}"):
        open_table(tmp_path / "all")


def test_zip_members_exist_only_as_long_as_the_table(write_file, write_xlsx, tmp_path, monkeypatch):
    workbook = write_xlsx(Data=[["id", "text"], [2, "b"]]).read_bytes()
    path = write_file(build_zip({"export/1.csv": "id,text\n1,a\n", "export/2.xlsx": workbook}), "upload")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    table = open_table(path)
    assert (table.paths, table.read().frame["text"].to_list()) == ([path], ["a", "b"])
    assert table.read().describe_row(0) == f"{path}/export/1.csv, row 2"
    del table
    gc.collect()
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({}, "has no .csv"),
        ({"logo.png": "x"}, "has no .csv"),
        ({"inner.zip": build_zip({"1.csv": "text\na\n"})}, "zip archive inside another"),
        ({"1.csv": "text\n" + "a\n" * 1000}, "the limit for a zip archive"),
    ],
)
def test_unusable_zip_raises(write_file, monkeypatch, members, message):
    monkeypatch.setattr(archive, "MAX_UNCOMPRESSED_BYTES", 1000)
    with pytest.raises(AspectraError, match=message):
        open_table(write_file(build_zip(members), "in.zip"))
