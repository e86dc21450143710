"""The docs' examples run, their commands parse, and every option and setting is documented."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

import aspectra
from aspectra.cli import app
from aspectra.data.aspects_file import read_aspects_file
from aspectra.data.synthetic import sample_reviews
from aspectra.training.pretrained.catalog import ENGLISH, MULTILINGUAL
from aspectra.training.rater import RATING_NETWORKS
from aspectra.training.vectors import VECTOR_NETWORKS

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
DOCS_TEXT = "\n".join(PAGES.values())


def iter_commands(group=None, prefix=()):
    """Yield each command with the words that invoke it."""
    group = group or get_command(app)
    for name, command in group.commands.items():
        yield from iter_commands(command, (name,)) if hasattr(command, "commands") else [((*prefix, name), command)]


def find_flags(text):
    """Return the flags in `text` as whole tokens."""
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


def find_undocumented_options(text):
    """Return the first flag of each option that `text` mentions under none of its flags."""
    documented_flags = find_flags(text)
    return {
        parameter.opts[0]
        for _, command in iter_commands()
        for parameter in command.params
        if parameter.opts[0].startswith("-") and documented_flags.isdisjoint(parameter.opts + parameter.secondary_opts)
    }


@pytest.mark.parametrize("page", ["analyse", "tutorial", "without-ratings", "reference"])
def test_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dropped_columns = ["rooms", "service", "food", "price"] if page == "without-ratings" else []
    sample_reviews(500).drop(dropped_columns).write_csv("reviews.csv")
    code_blocks = re.findall(r"^```(sh|python)\n(.*?)^```", PAGES[ROOT / "docs" / f"{page}.md"], re.M | re.S)
    assert code_blocks
    for language, code in code_blocks:
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            result = cli(*shlex.split(line)[1:])
            assert result.returncode == 0, result.stderr


def test_documented_commands_parse():
    commands = dict(iter_commands())
    command_lines = re.findall(r"^(?:\$ )?aspectra ((?:.*\\\n)*.*)", DOCS_TEXT, re.M)
    assert len(command_lines) > 10
    for line in command_lines:
        arguments = shlex.split(re.split(r" [|<>&] ?", line.replace("\\\n", ""))[0], comments=True)
        name = tuple(arguments[: 2 if arguments[0] == "vectors" else 1])
        commands[name].make_context(name[-1], arguments[len(name) :])


def test_every_option_is_documented():
    assert find_undocumented_options(DOCS_TEXT) == set()


def test_option_is_not_documented_by_a_longer_flag_or_word():
    undocumented = find_undocumented_options("Give `--date-order dmy` for a well-ordered, non-numeric date.")
    assert "--date-order" not in undocumented
    assert {"--date", "--output"} <= undocumented


def test_every_network_setting_is_documented():
    for name, network_class in (RATING_NETWORKS | VECTOR_NETWORKS).items():
        defaults = ", ".join(f"`{setting}={value}`" for setting, value in network_class.settings_class())
        assert f"| `{name}` | {defaults} |" in DOCS_TEXT


def test_every_export_is_documented():
    documented_names = set(re.findall(r"`(\w+)", PAGES[ROOT / "docs" / "reference.md"]))
    assert set(aspectra.__all__) - documented_names == set()


def test_every_pretrained_model_is_documented():
    for english, multilingual in zip(ENGLISH.models, MULTILINGUAL.models, strict=True):
        assert f"| `{english.name}` | `{multilingual.name}` |" in PAGES[ROOT / "docs" / "pretrained.md"]


def test_toml_examples_parse(tmp_path):
    examples = re.findall(r"^```toml\n(.*?)^```", DOCS_TEXT, re.M | re.S)
    assert examples
    for example in examples:
        (tmp_path / "aspects.toml").write_text(example, encoding="utf-8")
        assert len(read_aspects_file(tmp_path / "aspects.toml").aspects) == example.count("[aspects.")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_relative_links_resolve(path):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", PAGES[path]):
        file_name, _, fragment = link.partition("#")
        target = (path.parent / file_name).resolve() if file_name else path
        assert target.exists()
        if fragment:
            headings = re.findall(r"^#+ (.*)", PAGES[target], re.M)
            assert fragment in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
