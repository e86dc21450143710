"""The files of a result's directory."""

from aspectra.workflows.analysis_directory import PAGE_FILE, RATINGS_FILE, WORKBOOK_FILE

MODEL_ARCHIVE = "model.zip"
THEME_ROWS_FILE = "theme-rows.json"  # the report's table of themes
PICKS_FILE = "picks.json"  # the sentences to check, each a LabelledSentence with the model's guesses
DOWNLOADS = (RATINGS_FILE, WORKBOOK_FILE, PAGE_FILE, MODEL_ARCHIVE)
