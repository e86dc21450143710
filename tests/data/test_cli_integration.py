"""Commands give the same result for every supported file format, and handle arbitrary input."""

import gzip
import io
import json
import sys

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from aspectra.data import open_table
from aspectra.data.synthetic import ASPECTS
from aspectra.errors import AspectraError
from aspectra.workflows import train as train_workflow

RATING_COLUMNS = [*ASPECTS, "stars"]


def format_ratings(frame, template):
    return frame.with_columns(**{name: pl.format(template, name) for name in RATING_COLUMNS})


def encode_nested_jsonl(frame):
    return frame.select(post=pl.struct("title", "review"), scores=pl.struct(RATING_COLUMNS)).write_ndjson().encode()


def encode_workbook(frame):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as workbook:
        workbook.add_worksheet("About").write("A1", "Exported in May")
        frame.write_excel(workbook, "Reviews", position="A3")
    return buffer.getvalue()


def encode_padded_uppercase_csv(frame):
    return format_ratings(frame, " {} ").rename(lambda name: f" {name.upper()} ").write_csv().encode()


ENCODERS = {
    "european.csv": lambda frame: format_ratings(frame, "{},0").write_csv(separator=";").encode("cp1252"),
    "utf16.txt": lambda frame: format_ratings(frame, "{} stars").write_csv(separator="\t").encode("utf-16"),
    "bom.csv": lambda frame: format_ratings(frame, "{}/5").write_csv(line_terminator="\r").encode("utf-8-sig"),
    "preamble.csv": lambda frame: ("Guest reviews\n\n" + frame.write_csv(line_terminator="\r\n\r\n")).encode(),
    "uppercase.csv": encode_padded_uppercase_csv,
    "nested.jsonl.gz": lambda frame: gzip.compress(encode_nested_jsonl(frame)),
    "sheets.xlsx": encode_workbook,
}


@pytest.fixture(scope="module")
def reference_frame(unseen):
    non_ascii_review = pl.col("review") + " The café’s crème was very ordinary."
    return unseen.head(60).select(*RATING_COLUMNS, "title", non_ascii_review)


@pytest.fixture(params=ENCODERS)
def encoded_file(request, reference_frame, tmp_path):
    """The path of `reference_frame` in each format."""
    path = tmp_path / request.param
    path.write_bytes(ENCODERS[request.param](reference_frame))
    return path


def test_rate_embed_and_evaluate_are_independent_of_format(cli, rater, model, reference_frame, encoded_file, tmp_path):
    output_path = tmp_path / "out.parquet"
    for command, expected in (
        (["rate"], rater.rate(reference_frame)),
        (["vectors", "embed"], rater.embedder.embed(reference_frame)),
    ):
        assert cli(*command, model, encoded_file, "-o", output_path).returncode == 0
        new_columns = expected.drop(reference_frame.columns)
        assert pl.read_parquet(output_path, columns=new_columns.columns).equals(new_columns)
    expected_json = rater.evaluate(reference_frame).model_dump_json()
    assert cli("evaluate", model, encoded_file, "--json").stdout.strip() == expected_json


def test_training_data_is_independent_of_format(cli, reference_frame, encoded_file, tmp_path, monkeypatch):
    recorded_data = []

    def record_and_stop(_seed, _output, _resume, inputs, _device):
        texts, level_indices, overall_level_indices = inputs[-3:]
        recorded_data.append((texts.rows(), level_indices.tolist(), overall_level_indices.tolist()))
        raise AspectraError("Stopped before training.")

    monkeypatch.setattr(train_workflow, "start_training", record_and_stop)
    reference_frame.write_parquet(reference_file := tmp_path / "reference.parquet")
    options = ["--text", "title,review", "--aspects", ",".join(ASPECTS), "--overall", "stars"]
    for path in (reference_file, encoded_file):
        cli("train", path, "-o", tmp_path / "model", *options)
    assert recorded_data[0] == recorded_data[1]


def test_train_and_evaluate_reject_range_change(cli, model, unseen, tmp_path):
    doubled_from_row_200 = pl.col("rooms") * (1 + (pl.int_range(pl.len()) >= 200))
    unseen.with_columns(doubled_from_row_200).write_csv(path := tmp_path / "in.csv")
    result = cli("train", path, "-o", tmp_path / "model", "--text", "review", "--aspects", "rooms")
    assert (result.returncode, "'rooms' changes range" in result.stderr) == (2, True)
    assert "--scale 1:10" in result.stderr
    result = cli("evaluate", model, path)
    assert (result.returncode, "is not on the scale 1-5" in result.stderr) == (2, True)


def test_existing_result_columns_are_not_overwritten(cli, rater, model, reference_frame, tmp_path):
    rater.rate(reference_frame).write_csv(tmp_path / "in.csv")
    result = cli("rate", model, tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    assert (result.returncode, "already has 'rooms_pred'" in result.stderr) == (2, True)


def test_formulas_are_written_as_text(cli, model, tmp_path):
    (tmp_path / "in.jsonl").write_text(json.dumps({"title": "@A1", "review": "=1+1 lovely staff"}))
    for name, options in (("safe.csv", []), ("raw.csv", ["--raw"]), ("out.xlsx", [])):
        cli("rate", model, tmp_path / "in.jsonl", "-o", tmp_path / name, *options)
    assert pl.read_csv(tmp_path / "safe.csv").row(0)[:2] == ("'@A1", "'=1+1 lovely staff")
    assert pl.read_csv(tmp_path / "raw.csv").row(0)[:2] == ("@A1", "=1+1 lovely staff")
    cell = load_workbook(tmp_path / "out.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1 lovely staff", "s")


@pytest.mark.parametrize("command", [["rate"], ["vectors", "embed"]])
def test_directory_glob_and_pipe_give_all_rows(cli, model, reference_frame, tmp_path, monkeypatch, command):
    for index, partition in enumerate(reference_frame.iter_slices(25)):
        partition.write_csv(tmp_path / f"{index}.csv")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(reference_frame.write_csv().encode())))
    pipe_output, directory_output, glob_output = (
        cli(*command, model, source, "-o", "-").stdout for source in ("-", tmp_path, tmp_path / "*.csv")
    )
    assert directory_output == glob_output
    for output in (pipe_output, directory_output):
        assert pl.read_csv(output.encode()).select(reference_frame.columns).equals(reference_frame)


FRAGMENTS = st.sampled_from(
    ["room", " was ", "tiny", "staff", ". ", ",", "\n", "<br>", "&amp;", "İ", "很", "😀", "NA", "\0"]
)
TEXTS = st.none() | st.text(max_size=20) | st.lists(FRAGMENTS, max_size=12).map("".join)


@given(st.lists(st.fixed_dictionaries({"title": TEXTS, "review": TEXTS}), min_size=1, max_size=5))
@example([{"title": None, "review": None}])
def test_arbitrary_text_keeps_rows_and_evidence_offsets(rater, records):
    rated = rater.rate(records, evidence=True)
    assert rated.select("title", "review").to_dicts() == records
    assert len(rater.embedder.embed(records)) == len(records)
    for row in rated.iter_rows(named=True):
        assert row["rooms_pred"] in (None, 1, 2, 3, 4, 5)
        for span in (span for aspect in ASPECTS for span in row[f"{aspect}_evidence"] or ()):
            assert row[span["column"]][span["start"] : span["end"]] == span["text"]


@given(st.lists(st.none() | st.integers(-1, 6) | st.floats() | st.text("145/., ★", max_size=3), min_size=1, max_size=4))
def test_arbitrary_stars_give_all_rows_or_error_naming_column(rater, stars):
    try:
        outcome = len(rater.rate([{"title": "Fine", "review": "Tiny room", "stars": value} for value in stars]))
    except AspectraError as error:
        outcome = str(error)
    assert outcome == len(stars) or "column 'stars'" in outcome


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(trailing_bytes=st.binary(max_size=30) | st.text('ab,;"\r\n=é\0', max_size=30).map(str.encode))
def test_arbitrary_file_gives_all_rows_or_one_error(cli, model, tmp_path, trailing_bytes):
    input_path, output_path = tmp_path / "in.csv", tmp_path / "out.parquet"
    input_path.write_bytes(b"id,review\n1,Tiny room\n" + trailing_bytes)
    output_path.unlink(missing_ok=True)
    result = cli("rate", model, input_path, "-o", output_path, "--text", "review")
    if result.returncode == 0:
        input_frame = open_table(input_path).read().frame
        assert pl.read_parquet(output_path)[:, : input_frame.width].equals(input_frame)
    else:
        assert (result.returncode, result.stderr.count("Error:"), output_path.exists()) == (2, 1, False)
