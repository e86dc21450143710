"""An LLM's names for the themes of a report."""

from collections.abc import Sequence

from aspectra.analysis.themes import ThemeNamer, ThemeSample
from aspectra.llm.naming import request_theme_names
from aspectra.llm.session import LlmSession


def create_theme_namer(session: LlmSession | None) -> ThemeNamer | None:
    """Return the `theme_namer` of `analyse` that asks the LLM of `session`, or None without a session."""
    if session is None:
        return None

    def name_themes(themes: Sequence[ThemeSample]) -> list[str | None]:
        largest_first = sorted(themes, key=lambda theme: -theme.review_count)  # the budget may not cover all
        groups = [(theme.polarity, theme.examples) for theme in largest_first]
        names = dict(zip(largest_first, request_theme_names(session, groups), strict=True))
        return [names[theme] for theme in themes]

    return name_themes
