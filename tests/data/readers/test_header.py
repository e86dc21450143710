import csv
import io

import pytest

from aspectra.data import open_table

QUALTRICS_CODES = ["StartDate", "ResponseId", "Q1_1", "Q2"]
QUALTRICS_LABELS = ["Start Date", "Response ID", "Please rate - Rooms", "Tell us about your stay."]
QUALTRICS_IDS = ['{"ImportId":"startDate","timeZone":"Z"}', *['{"ImportId":"QID1"}'] * 3]
QUALTRICS_BODY = [["2025-01-29 10:00:00", "R_1", 4, "Good bed."], ["2025-01-30 10:00:00", "R_2", "", "Tiny room"]]

# Each case has the header rows, the body and the expected column names.
LAYOUTS = {
    "qualtrics": ([QUALTRICS_CODES, QUALTRICS_LABELS, QUALTRICS_IDS], QUALTRICS_BODY, QUALTRICS_CODES),
    "qualtrics without ids": ([QUALTRICS_CODES, QUALTRICS_LABELS], QUALTRICS_BODY, QUALTRICS_CODES),
    "qualtrics codes only": ([QUALTRICS_CODES], QUALTRICS_BODY, QUALTRICS_CODES),
    "surveymonkey": (
        [["ID", "Overall", "Rate these", "", "Comments?"], ["", "Response", "Rooms", "Food", "Open-Ended Response"]],
        [[1, 4, "", 3, "Good bed."], [2, 5, 4, 3, "Fine"]],
        ["ID", "Overall", "Rooms", "Food", "Comments?"],
    ),
    "surveymonkey with a final matrix": (
        [["ID", "Comments?", "Rate these", *[""] * 5], ["", "Open-Ended Response", *"ABCDEF"]],
        [[1, "Good bed.", *["Agree"] * 6], [2, "Fine", *["Disagree"] * 6]],
        ["ID", "Comments?", *"ABCDEF"],
    ),
    "repeated subheadings": (
        [["text", "Rating", "", "Importance", ""], ["", "Rooms", "Food", "Rooms", "Wifi"]],
        [["Good bed.", 1, 2, 3, 4], ["Fine", 1, 2, 3, 4]],
        ["text", "Rating - Rooms", "Food", "Importance - Rooms", "Wifi"],
    ),
    "groups above complete names": (
        [["Guest", "", "Scores", "", "Words"], ["id", "trip", "rooms", "food", "text"]],
        [[1, "solo", 4, 3, "Good bed."], [2, "work", 5, 3, "Fine"]],
        ["id", "trip", "rooms", "food", "text"],
    ),
    "units": (
        [["text", "rooms", "nights"], ["", "(1-5)", "-"]],
        [["Good bed", 4, 2], ["Fine", 3, 1]],
        ["text", "rooms", "nights"],
    ),
    "first row without ratings": (
        [["text", "Q1", "Q2"]],
        [["Good bed", "N/A", "N/A"], ["Fine", 4, 3], ["Bad", 1, 2]],
        ["text", "Q1", "Q2"],
    ),
    "unnamed column": (
        [["text", "stars", ""]],
        [["Good bed", "", "checked"], ["Fine", 4, ""], ["Bad", 1, ""]],
        ["text", "stars", "column_3"],
    ),
}


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
@pytest.mark.parametrize("titles", [[], [["Guest survey"], []]], ids=["no title", "title"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_header_rows_are_not_reviews(write_file, write_xlsx, layout, titles, file_format):
    header_rows, body, expected_columns = LAYOUTS[layout]
    rows, buffer = [*titles, *header_rows, *body], io.StringIO()
    csv.writer(buffer).writerows(rows)
    batch = open_table(write_file(buffer.getvalue()) if file_format == "csv" else write_xlsx(Data=rows)).read()
    assert batch.frame.columns == expected_columns
    assert batch.frame.cast(str).fill_null("").rows() == [tuple(map(str, row)) for row in body]
    assert batch.describe_row(0).endswith(f"row {len(titles) + len(header_rows) + 1}")


def test_question_texts_are_column_labels(write_xlsx):
    table = open_table(write_xlsx(Data=[QUALTRICS_CODES, QUALTRICS_LABELS, *QUALTRICS_BODY]))
    assert table.column_labels["Q1_1"] == "Please rate - Rooms"


@pytest.mark.parametrize(
    "title",
    [
        "Guest reviews, May 2024\n",
        "Guest reviews, May 2024\n\n",
        "Reviews, May 2024\n",
        "Guest reviews,May 2024\n",
        "Hotel Aurora, Lisbon, May 2024\n",
        "Exported,2024-05-01\n",
        "Guest reviews, May 2024\nHotel Aurora\n",
        "Guest reviews, May 2024\nHotel Aurora, Lisbon\n",
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_title_with_a_comma_is_skipped(write_file, title, separator):
    frame = open_table(write_file(title + "review,stars\nGood bed,5\nBad,1\n".replace(",", separator))).read().frame
    assert frame.to_dict(as_series=False) == {"review": ["Good bed", "Bad"], "stars": ["5", "1"]}


def test_title_is_skipped_above_names_in_any_language(write_file):
    path = write_file("Avis des clients, mai 2024\navis,note\nTrès bon,5\nSale,1\n")
    assert open_table(path).columns == ["avis", "note"]


@pytest.mark.parametrize(
    "content",
    [
        "title, review\nGood,Nice room\nBad,It was dirty.\n",
        "titre,avis\nBien,Chambre propre\nSale,Jamais plus.\n",
        "review,stars\nReview,N/A\nBad,1\n",
    ],
)
def test_header_above_a_short_review_is_not_a_title(write_file, content):
    assert open_table(write_file(content)).read().frame.height == 2


def test_missing_header_is_reported(write_file, caplog):
    open_table(write_file("The room was dirty.\nFriendly staff.\n"))
    assert "'The room was dirty.' looks like a review" in caplog.text
