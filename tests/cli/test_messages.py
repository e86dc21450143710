"""Python callers see parameters, and the command line shows the same messages with flags."""

import ast
from pathlib import Path

import polars as pl
import pytest
from typer.main import get_command

import aspectra
from aspectra import AspectraError, analyse, train
from aspectra.cli import app
from aspectra.cli.messages import CommandLineCallback, format_flag, format_message
from aspectra.errors import Message

MESSAGE_FUNCTIONS = {"AspectraError", "report_info", "report_warning", "with_context"}


@pytest.fixture
def file(unseen, tmp_path):
    unseen.drop("stars").with_columns(pl.col("food").fill_null(0)).write_csv(tmp_path / "reviews.csv")
    return tmp_path / "reviews.csv"


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("`text`", "--text"),
        ("`settings`", "--set"),
        ("`date_order='dmy'`", "--date-order dmy"),
        ("`network='comprehension'`", "--network comprehension"),
        ("`force=True`", "--force"),
        ("`overall=False`", "--no-overall"),
        ("`missing=-1`", "--missing -1"),
        ("`scale=(0, 10)`", "--scale 0:10"),
        ("`scale='0:10'`", "--scale 0:10"),
        ("`text=['title', 'review']`", "--text title,review"),
        ("`separator=';'`", "--separator ';'"),
        ("`ray=HOST:PORT`", "--ray HOST:PORT"),
    ],
)
def test_parameter_reference_becomes_flag(reference, expected):
    parameter = reference.strip("`").partition("=")[0]
    assert format_message(Message(f"Give {reference}.", {parameter: None})) == f"Give {expected}."


def test_backticks_around_other_names_are_preserved():
    message = Message("`aspectra inspect` suggests `text` for the `best` preset.", {"text": None})
    assert format_message(message) == "`aspectra inspect` suggests --text for the `best` preset."


def test_callback_logs_warning_with_flag(caplog):
    CommandLineCallback().on_warning(Message("Give `overall=False`.", {"overall": True}))
    assert [(record.levelname, record.message) for record in caplog.records] == [("WARNING", "Give --no-overall.")]


@pytest.mark.parametrize(
    ("parameters", "arguments", "reference", "flag"),
    [
        ({"aspects": "rooms"}, "--aspects rooms", "`text`", "--text"),
        ({"text": "review", "aspects": "food"}, "--text review --aspects food", "`missing=0`", "--missing 0"),
        ({"epochs": 0}, "--epochs 0", "`epochs` is 0", "--epochs is 0"),
    ],
)
def test_train_error_names_parameter_or_flag(cli, file, tmp_path, parameters, arguments, reference, flag):
    with pytest.raises(AspectraError, match=reference) as error_info:
        train(file, **parameters)
    assert "--" not in str(error_info.value)
    stderr = cli("train", file, "-o", tmp_path / "model", *arguments.split()).stderr
    assert flag in stderr
    assert reference not in stderr


def test_settings_parameter_is_set_flag(cli, model, file, tmp_path):
    with pytest.raises(AspectraError, match=r"^`init` keeps .* Leave out `settings`\.$"):
        train(file, init=model, settings={"width": 8})
    stderr = cli("train", file, "-o", tmp_path / "model", "--init", model, "--set", "width=8").stderr
    assert stderr == "Error: --init keeps the model's network and settings. Leave out --set.\n"


def test_suggested_value_is_literal_or_flag_value(cli, rater, model, tmp_path):
    with pytest.raises(AspectraError, match="`network='comprehension'`") as error_info:
        rater.attention("Tiny room.")
    assert "--" not in str(error_info.value)
    assert "--network comprehension" in cli("explain", model, "Tiny room.", "--heat-map", tmp_path / "map.html").stderr


def test_info_message_names_parameter_or_flag(cli, rater, model, unseen, tmp_path, caplog):
    unseen[:30].drop("stars").write_csv(file := tmp_path / "reviews.csv")
    caplog.set_level("INFO", "aspectra")
    analyse(rater, file, quotes=False)
    assert "name it with `overall`" in caplog.text
    assert "--" not in caplog.text
    assert "name it with --overall" in cli("report", model, file, "-o", tmp_path / "report.html", "--no-quotes").stderr


def test_inspect_problems_name_flags(cli, file):
    assert "change --missing or --scale" in cli("inspect", file).stdout


def iter_flags(command):
    for parameter in command.params:
        yield from parameter.opts
    for subcommand in getattr(command, "commands", {}).values():
        yield from iter_flags(subcommand)


def test_every_parameter_in_a_library_message_has_a_flag():
    flags = {
        format_flag(keyword.arg, None)
        for path in Path(aspectra.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in MESSAGE_FUNCTIONS
        for keyword in node.keywords
        if keyword.arg
    }
    assert "--text" in flags
    assert flags - set(iter_flags(get_command(app))) == set()
