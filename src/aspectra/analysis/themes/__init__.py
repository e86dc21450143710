"""Themes: groups of complaints, or of praise, with one cause."""

from aspectra.analysis.themes.coverage import compute_coverage, get_coverage_rows
from aspectra.analysis.themes.detection import Themes, find_themes
from aspectra.analysis.themes.renaming import ThemeNamer, ThemeSample, rename_themes
from aspectra.analysis.themes.state import ThemeState

__all__ = [
    "ThemeNamer",
    "ThemeSample",
    "ThemeState",
    "Themes",
    "compute_coverage",
    "find_themes",
    "get_coverage_rows",
    "rename_themes",
]
