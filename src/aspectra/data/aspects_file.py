"""Reading, validating and writing `aspects.toml`."""

import difflib
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import AllowInfNan, Field, FiniteFloat, StrictFloat, ValidationError

from aspectra.atomic_write import write_atomically
from aspectra.errors import AspectraError
from aspectra.progress import replace_control_characters
from aspectra.schema.aspects import OVERALL, Aspect, AspectsConfig, Labels, normalize_name
from aspectra.schema.base import FrozenModel
from aspectra.schema.scale import Scale

# Validated from left to right, because 0 would match False.
_LabelValue = Annotated[Annotated[StrictFloat, AllowInfNan(False)] | Literal[False], Field(union_mode="left_to_right")]


class _OverallSection(FrozenModel):
    """The keys of [overall]. Error messages quote a field's description as the expected value."""

    column: str | None = Field(None, description="a column's name in quotes")
    scale: list[StrictFloat] | None = Field(
        None, min_length=2, max_length=3, description="[low, high] or [low, high, step], such as [1, 5]"
    )
    missing: FiniteFloat | list[FiniteFloat] = Field([], description="a number or a list of numbers, such as [0, -1]")
    labels: dict[str, _LabelValue] | list[str] = Field(
        [], description='words and their values, such as { Bad = 1, Good = 2, Unused = false }, or ["Bad", "Good"]'
    )


class _AspectSection(_OverallSection):
    """The keys of [aspects.NAME]."""

    column: str | Literal[False] | None = Field(None, description="a column's name in quotes, or false")  # type: ignore[assignment]
    keywords: list[str] = Field([], description='a list of words or phrases, such as ["bed", "room service"]')
    description: str = Field("", max_length=200, description='a phrase of up to 200 characters, such as "the bedroom"')
    exclude: list[str] = Field([], description='a list of words or phrases, such as ["room service"]')


def read_aspects_file(path: str | Path) -> AspectsConfig:
    """Return the aspects and the overall stars that the TOML file at `path` defines.

    Raises:
        AspectraError: The file is unreadable or invalid. The message names the file and the key.
    """
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise AspectraError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise AspectraError(f"{path} is not UTF-8 text, which TOML must be. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise AspectraError(f"{path} is not valid TOML: {error}. Correct it there.") from error
    try:
        return _parse_document(document)
    except AspectraError as error:
        raise error.with_context(f"{path}: ") from error


def write_aspects_file(
    path: str | Path, header_lines: Sequence[str], commented_aspects: Iterable[tuple[Sequence[str], Aspect]]
) -> None:
    """Write an `aspects.toml` atomically.

    Args:
        path: The file.
        header_lines: The comment at its top.
        commented_aspects: The lines of comment before each aspect, and the aspect. Its labels are not written.

    Raises:
        AspectraError: The file cannot be written.
    """
    # Each aspect is serialized separately: in one document, tomlkit would merge the tables away from their comments.
    sections = [_format_comments(header_lines)]
    for comment_lines, aspect in commented_aspects:
        scale = aspect.scale
        optional_keys = {
            "description": aspect.description,
            "exclude": list(aspect.exclude),
            "scale": [scale.low, scale.high, scale.step] if scale else None,
            "missing": list(aspect.missing),
        }
        table: dict[str, object] = {"column": aspect.column or False, "keywords": list(aspect.keywords)}
        table |= {key: value for key, value in optional_keys.items() if value}
        sections.append(_format_comments(comment_lines) + tomlkit.dumps({"aspects": {aspect.name: table}}))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("\n".join(sections), encoding="utf-8")


def _format_comments(lines: Sequence[str]) -> str:
    document = tomlkit.document()
    for line in lines:
        document.add(tomlkit.comment(replace_control_characters(line).replace("\n", " ")))
    return tomlkit.dumps(document)


def _parse_document(document: dict[str, Any]) -> AspectsConfig:
    _check_table(document, "The file", ["aspects", OVERALL])
    sections = document.get("aspects", {})
    _check_table(sections, "[aspects]")
    aspects = tuple(_parse_aspect(name, f"[aspects.{name}]", table, _AspectSection) for name, table in sections.items())
    overall = _parse_aspect(OVERALL, "[overall]", document[OVERALL], _OverallSection) if OVERALL in document else None
    return AspectsConfig(aspects=aspects, overall=overall)


def _check_table(value: Any, label: str, allowed_keys: list[str] | None = None) -> None:
    """Raise AspectraError about `label` unless `value` is a TOML table with only `allowed_keys` (None allows any)."""
    if not isinstance(value, dict):
        raise AspectraError(f"{label} must be a table: a heading such as [aspects.rooms], with its keys below it.")
    for key in value:
        if allowed_keys is not None and key not in allowed_keys:
            suggestions = difflib.get_close_matches(normalize_name(key), allowed_keys, n=1)
            hint = f"Did you mean {suggestions[0]!r}?" if suggestions else f"It takes: {', '.join(allowed_keys)}."
            raise AspectraError(f"{label} has the unknown key {key!r}. {hint}")


def _parse_aspect(name: str, label: str, table: Any, section_class: type[_OverallSection]) -> Aspect:
    """Validate a TOML `table`, called `label` in messages, against `section_class`, and return the aspect `name`."""
    fields = section_class.model_fields
    _check_table(table, label, list(fields))
    try:
        section = section_class.model_validate(table)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        raise AspectraError(f"{label} has {key} = {table[key]!r}. Give {fields[key].description}.") from error
    if section.column == "":
        raise AspectraError(f"{label} has an empty column. Give {fields['column'].description}.")
    try:
        return _build_aspect(name, section)
    except AspectraError as error:
        raise error.with_context(f"{label}: ") from error


def _build_aspect(name: str, section: _OverallSection) -> Aspect:
    labels: Labels
    if isinstance(section.labels, list):
        labels = tuple((label, value) for value, label in enumerate(section.labels, 1))
    else:
        labels = tuple((label, None if value is False else value) for label, value in section.labels.items())
    return Aspect(
        name=name,
        column=name if section.column is None else section.column or None,
        keywords=_strip_phrases(getattr(section, "keywords", [])),
        description=getattr(section, "description", "").strip(),
        exclude=_strip_phrases(getattr(section, "exclude", [])),
        scale=Scale.parse(":".join(map(repr, section.scale))) if section.scale else None,
        labels=labels,
        missing=tuple(section.missing) if isinstance(section.missing, list) else (section.missing,),
    )


def _strip_phrases(phrases: list[str]) -> tuple[str, ...]:
    return tuple(phrase.strip() for phrase in phrases if phrase.strip())
