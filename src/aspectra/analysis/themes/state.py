"""The themes of earlier runs, with their ids, names and the user's edits. The field names are the file's keys."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError, model_validator

from aspectra.atomic_write import write_atomically
from aspectra.errors import AspectraError
from aspectra.schema.base import FrozenModel

ThemePolarity = Literal["negative", "positive"]

MAX_NAME_LENGTH = 200  # in characters, of a name that `rename` accepts


def normalize_theme_name(name: str) -> str:
    """Return `name` with each run of whitespace replaced by one space, and none at either end."""
    return " ".join(name.split())


class Pattern(FrozenModel):
    """One way of wording a cause.

    Attributes:
        words: One word, or two that stand close together in either order. Each also stands for its synonyms.
        min_fit: How much of an opinion the words must make up, from 0 (any mention) to 1 (all its content).
        needs_verdict: True if a word such as "poor" or "no" must accompany the words.
    """

    words: tuple[str, ...] = Field(min_length=1, max_length=2)
    min_fit: float = Field(0.5, ge=0, le=1)
    needs_verdict: bool = False


class ThemeDefinition(FrozenModel):
    """A theme, defined by words instead of vectors so that it applies to any model.

    Attributes:
        id: The value of `theme` in the tables.
        name: A phrase from the reviews, or the user's replacement for it.
        polarity: Whether it is a complaint or praise.
        patterns: The ways of wording its cause, the most frequent first.
        default_name: The phrase that first named it. `name` differs from it once someone has renamed the theme.
        is_hidden: If True, the report omits the theme. Its opinions join no other theme.
        merged_into: The id of the theme that this one's opinions count under, if any.
    """

    id: int = Field(ge=0, lt=2**31)
    name: str = Field(pattern=r"\S")
    polarity: ThemePolarity
    patterns: tuple[Pattern, ...] = Field(min_length=1)
    default_name: str | None = None
    is_hidden: bool = False
    merged_into: int | None = None


class ThemeState(FrozenModel):
    """Every theme found so far, including those that the latest reviews lack.

    Attributes:
        format: The version of the file format.
        next_id: The least id of a new theme, so that the id of a deleted theme is not reused.
        themes: The definitions, with distinct ids.
    """

    format: Literal[1] = 1
    next_id: int = Field(0, ge=0, lt=2**31)
    themes: tuple[ThemeDefinition, ...] = ()

    @model_validator(mode="after")
    def _validate_themes(self) -> Self:
        if len({theme.id for theme in self.themes}) < len(self.themes):
            raise ValueError("two themes have the same id")
        unmerged_themes = [theme for theme in self.themes if theme.merged_into is None]
        if len({(theme.polarity, theme.name) for theme in unmerged_themes}) < len(unmerged_themes):
            raise ValueError("two themes of one polarity have the same name")
        polarities = {theme.id: theme.polarity for theme in unmerged_themes}
        for theme in self.themes:
            if theme.merged_into is not None and polarities.get(theme.merged_into) != theme.polarity:
                raise ValueError(f"`merged_into` of theme {theme.id} is not an unmerged theme of the same polarity")
        return self

    def get_theme(self, theme_id: int) -> ThemeDefinition:
        """Return the theme `theme_id` or, if it was merged, the theme that it counts under.

        Raises:
            AspectraError: No theme has that id.
        """
        for theme in self.themes:
            if theme.id == theme_id:
                return theme if theme.merged_into is None else self.get_theme(theme.merged_into)
        raise AspectraError(f"There is no theme with the id {theme_id}.")

    def is_name_used(self, theme_id: int, name: str) -> bool:
        """Return whether another unmerged theme with the polarity of `theme_id` has `name`, ignoring case."""
        theme = self.get_theme(theme_id)
        others = (other for other in self.themes if other.id != theme.id and other.merged_into is None)
        return any(other.polarity == theme.polarity and other.name.casefold() == name.casefold() for other in others)

    def rename(self, theme_id: int, name: str) -> Self:
        """Return a copy in which a theme has another name.

        Args:
            theme_id: As in `get_theme`.
            name: The new name. Its whitespace is normalized.

        Raises:
            AspectraError: There is no such theme, or `name` is blank, too long or another theme's.
        """
        name = normalize_theme_name(name)
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise AspectraError(f"A theme's name must have 1 to {MAX_NAME_LENGTH} characters, not {len(name):,}.")
        if self.is_name_used(theme_id, name):
            raise AspectraError(f"Another theme is named “{name}”. Choose another name, or merge the two.")
        return self._update_themes({self.get_theme(theme_id).id: {"name": name}})

    def merge(self, theme_ids: Sequence[int]) -> Self:
        """Return a copy in which several themes count as one, with the id, name and visibility of the first.

        Args:
            theme_ids: Two or more themes of one polarity, each as in `get_theme`.

        Raises:
            AspectraError: A theme does not exist, there are fewer than two, or they differ in polarity.
        """
        themes = list({theme.id: theme for theme in map(self.get_theme, theme_ids)}.values())
        if len(themes) < 2:
            raise AspectraError(f"Merging needs at least two different themes, not {len(themes)}.")
        if len({theme.polarity for theme in themes}) > 1:
            raise AspectraError("A complaint cannot be merged with praise. Choose themes of one polarity.")
        source_ids = {theme.id for theme in themes[1:]}
        moved_ids = [theme.id for theme in self.themes if {theme.id, theme.merged_into} & source_ids]
        return self._update_themes({moved_id: {"merged_into": themes[0].id} for moved_id in moved_ids})

    def hide(self, theme_id: int, is_hidden: bool = True) -> Self:
        """Return a copy in which a theme is hidden from the report, or shown again.

        Args:
            theme_id: As in `get_theme`.
            is_hidden: False to show the theme again.

        Raises:
            AspectraError: There is no such theme.
        """
        return self._update_themes({self.get_theme(theme_id).id: {"is_hidden": is_hidden}})

    def _update_themes(self, updates: Mapping[int, Mapping[str, object]]) -> Self:
        themes = (theme.model_copy(update=updates[theme.id]) if theme.id in updates else theme for theme in self.themes)
        return self.model_copy(update={"themes": tuple(themes)})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read the JSON file at `path`.

        Raises:
            AspectraError: The file cannot be read, or is not a valid state.
        """
        try:
            return cls.model_validate_json(Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except OSError as error:
            raise AspectraError(f"Cannot read {path}: {error.strerror}.") from error
        except ValidationError as error:
            details = error.errors()[0]
            fault = ": ".join(filter(None, [".".join(map(str, details["loc"])), details["msg"]]))
            raise AspectraError(
                f"{path} is not a valid file of themes ({fault}). Correct it, or delete it to find all themes anew."
            ) from error

    def save(self, path: str | Path) -> None:
        """Write the state atomically to `path`, as JSON.

        Raises:
            AspectraError: `path` cannot be written.
        """
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")
