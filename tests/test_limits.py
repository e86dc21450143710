"""Input over a limit gives an error message, and input under it a result, both within a memory limit."""

import gzip
import json
import os
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

from aspectra.evaluation import accumulator

# Runs the commands on standard input under the memory limit in its argument, and prints each one's outcome.
MEMORY_LIMIT_SCRIPT = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]) << 20,) * 2)
from aspectra.cli import main

results = []
for command in json.load(sys.stdin):
    sys.argv = ["aspectra", *command]
    with contextlib.redirect_stderr(io.StringIO()) as stderr:
        try:
            main()
        except SystemExit as system_exit:
            results.append((system_exit.code, stderr.getvalue()))
print(json.dumps(results))
"""

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere RLIMIT_DATA does not limit mapped memory.")


def run_with_memory_limit(megabytes, commands):
    """Return each command's exit code and stderr. Thread stacks count towards the limit, so pools have one thread."""
    result = subprocess.run(
        [sys.executable, "-c", MEMORY_LIMIT_SCRIPT, str(megabytes)],
        input=json.dumps(commands, default=str),
        env=os.environ | dict.fromkeys(["POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def write_modified_workbook(path, write_sheet):
    """Write a small workbook whose sheet entry is written by `write_sheet(archive, name, xml)`."""
    original_path = path.with_suffix(".original")
    with xlsxwriter.Workbook(original_path) as workbook:
        workbook.add_worksheet().write_column("A1", ["review", "Lovely staff", "Tiny room"])
    with zipfile.ZipFile(original_path) as original, zipfile.ZipFile(path, "w") as archive:
        for name in original.namelist():
            write_entry = write_sheet if name.endswith("sheet1.xml") else zipfile.ZipFile.writestr
            write_entry(archive, name, original.read(name))


def write_oversized_sheet(archive, name, xml):
    archive.writestr(name, xml)
    archive.getinfo(name).file_size = 3 << 30


def write_sparse_sheet(archive, name, xml):
    """Add a diagonal of 8,000 cells, without updating the sheet's declared dimensions."""
    cells = (f'<row><c r="{xl_rowcol_to_cell(index, index)}"><v>1</v></c></row>' for index in range(3, 8000))
    archive.writestr(name, xml.replace(b"</sheetData>", "".join(cells).encode() + b"</sheetData>"))


@linux_only
def test_input_over_a_limit_is_rejected(model, reviews, tmp_path):
    compressed_long_line = gzip.compress(b"word " * (1 << 20)) * 600
    compressed_lines = gzip.compress((b"word " * 200 + b"\n") * 5000) * 600
    for name, content in {
        "long.csv": b"id,review\n1," + b"word " * 1_000_001,
        "long-line.csv.gz": gzip.compress(b"id,review\n1,") + compressed_long_line,
        "unclosed.csv.gz": gzip.compress(b'id,review\n1,"') + compressed_lines,
        "wide.csv": b"a," * 20_000 + b"review\n",
        "deep.jsonl": b'{"review":"Fine","a":' + b"[" * 100_000 + b"]" * 100_000 + b"}",
        "nested.jsonl": b'{"a":' * 33 + b"1" + b"}" * 33,
    }.items():
        (tmp_path / name).write_bytes(content)
    write_modified_workbook(tmp_path / "oversized.xlsx", write_oversized_sheet)
    write_modified_workbook(tmp_path / "sparse.xlsx", write_sparse_sheet)
    aspect_names = [f"a{index}" for index in range(257)]
    reviews.head(50).with_columns(**dict.fromkeys(aspect_names, pl.col("stars"))).write_csv(tmp_path / "aspects.csv")

    def build_rate_command(name):
        return ["rate", model, tmp_path / name, "-o", tmp_path / "out.csv", "--text", "review"]

    train_command = ["train", tmp_path / "aspects.csv", "-o", tmp_path / "model", "--text", "review", "--aspects"]
    commands_by_message = {
        "the limit is 5,000,000": build_rate_command("long.csv"),
        "a line of over 32,000,000": build_rate_command("long-line.csv.gz"),
        "row 2 has a quoted cell that is not terminated": build_rate_command("unclosed.csv.gz"),
        "the limit is 16,384": build_rate_command("wide.csv"),
        "deep.jsonl, line 1 is nested more than 32": build_rate_command("deep.jsonl"),
        "nested.jsonl, line 1 is nested more than 32": build_rate_command("nested.jsonl"),
        "unpacks to 3,072 MB": build_rate_command("oversized.xlsx"),
        "a sheet of 8,000 rows and 8,000 columns": build_rate_command("sparse.xlsx"),
        "a model takes 256": [*train_command, ",".join(aspect_names)],
        "more than 201 levels": [*train_command, "rooms", "--scale", "0:1000000000000"],
    }
    results = run_with_memory_limit(1024, list(commands_by_message.values()))
    for message, (exit_code, stderr) in zip(commands_by_message, results, strict=True):
        assert (exit_code, stderr.count("Error")) == (2, 1), stderr
        assert message in stderr
    assert not list(tmp_path.glob("*out*"))


@linux_only
def test_megabyte_reviews_are_rated(rater, model, unseen, tmp_path):
    short_texts = unseen["review"].to_list()
    long_texts = ["The room was tiny, but lovely staff. " * 27_000, "lovely staff " * 77_000, "ab" * 500_000]
    texts = [*short_texts[:200], *long_texts, *short_texts[200:]]
    pl.DataFrame({"review": texts}).write_csv(tmp_path / "in.csv")
    command = ["rate", model, tmp_path / "in.csv", "--text", "review", "-o"]
    ratings_path, evidence_path = tmp_path / "ratings.parquet", tmp_path / "evidence.parquet"
    results = run_with_memory_limit(2048, [[*command, ratings_path], [*command, evidence_path, "--evidence"]])
    assert [exit_code for exit_code, _ in results] == [0, 0], results
    ratings = pl.read_parquet(ratings_path)
    assert ratings["review"].to_list() == texts
    assert ratings["rooms_pred"].null_count() == 0
    short_ratings = np.delete(ratings["rooms_expected"].to_numpy(), [200, 201, 202])
    assert short_ratings == pytest.approx(rater.rate(short_texts)["rooms_expected"].to_numpy(), abs=1e-5)
    last_span = pl.read_parquet(evidence_path)["service_evidence"][200][-1]
    assert long_texts[0][last_span["start"] : last_span["end"]] == last_span["text"]
    assert last_span["end"] == len(long_texts[0]) - 1


@linux_only
def test_review_that_exhausts_memory_gives_an_error_message(model, tmp_path):
    (tmp_path / "in.csv").write_text("id,review\n1," + "a!" * 500_000)
    command = ["rate", model, tmp_path / "in.csv", "--text", "review", "-o", "-"]
    ((exit_code, stderr),) = run_with_memory_limit(1024, [command])
    assert exit_code == 2
    assert "1,000,000 tokens" in stderr


def test_evaluation_keeps_exact_counts_and_an_unbiased_sample(rater, monkeypatch):
    """Predictions are correct for the first half of the reviews. One aspect is rated by only one review in 2,000."""
    rng, aspect_count = np.random.default_rng(0), len(rater.aspects)
    monkeypatch.setattr(accumulator, "_MAX_SAMPLE_PAIRS", 2000 * aspect_count)
    metrics = accumulator.MetricsAccumulator(rater.aspects)
    tracemalloc.start()
    for batch_index in range(100):
        y_true = rng.integers(1, 5, (2000, aspect_count)).astype(float)
        y_pred = y_true + (batch_index >= 50)
        y_expected = y_true.copy() if batch_index < 50 else 5 - y_true
        y_true[1:, 0] = np.nan
        metrics.add_batch(y_true, y_pred, y_expected, np.full(y_true.shape, 0.5), np.zeros(2000, bool))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 2_000_000  # the ratings alone take 6,400,000 bytes
    scores = metrics.compute_scores("reviews")
    assert (scores.reviews, scores.n, scores.accuracy, scores.mse) == (200_000, 600_100, 50, 0.5)
    assert scores.contrast == pytest.approx(50, abs=4)  # 100 in the first half, and 0 in the second
    assert scores.accuracy_interval == pytest.approx((50 - 98 / 200_000**0.5, 50 + 98 / 200_000**0.5), abs=0.03)
    assert scores.aspects["rooms"].accuracy_interval == pytest.approx((40.2, 59.8), abs=1.5)
