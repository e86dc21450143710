import json

import pytest

from aspectra.data import ReadOptions, open_table
from aspectra.data.readers import json_document
from aspectra.errors import AspectraError

TEXTS = ["The staff were friendly and the room was clean.", "The room was tiny and the food was cold."]
RECORDS = [{"text": text, "stars": stars} for text, stars in zip(TEXTS, (5, 2), strict=True)]
DOCUMENTS = {
    "array": RECORDS,
    "key": {"reviews": RECORDS},
    "nested key with metadata": {"result": {"name": "Hotel Aurora", "photos": [{"url": "a"}], "avis": RECORDS}},
    "long description": {"description": "A hotel by the sea. " * 20, "reviews": RECORDS},
    "texts": TEXTS,
    "texts under a key": {"count": 2, "reviews": TEXTS},
    "columns": {"text": TEXTS, "stars": [5, 2]},
    "pandas columns": {"text": dict(enumerate(TEXTS)), "stars": {0: 5, 1: 2}},
}


@pytest.mark.parametrize("file_name", ["in.json", "upload"])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("layout", DOCUMENTS)
def test_document_has_a_row_for_each_review(write_file, layout, indent, file_name):
    batch = open_table(write_file(json.dumps(DOCUMENTS[layout], indent=indent), file_name)).read()
    assert batch.frame["text"].to_list() == TEXTS
    assert batch.describe_row(1).endswith("record 2")


def test_consecutive_indented_objects_are_rows(write_file):
    content = "\n".join(json.dumps(record, indent=2) for record in RECORDS)
    assert open_table(write_file(content, "in.json")).read().frame.to_dicts() == RECORDS


@pytest.mark.parametrize("indent", [None, 2])
def test_single_review_with_an_array_is_one_row(write_file, indent):
    record = {"text": TEXTS[0], "replies": [{"text": "Thank you."}, {"text": "Come again."}]}
    assert open_table(write_file(json.dumps(record, indent=indent), "in.json")).read().frame["text"].item() == TEXTS[0]


def test_ambiguous_arrays_require_sheet_option(write_file):
    path = write_file(json.dumps({"may": RECORDS[:1], "june": RECORDS[1:]}), "in.json")
    with pytest.raises(AspectraError, match="`sheet`: 'may', 'june'"):
        open_table(path)
    assert open_table(path, ReadOptions(sheet="June")).read().frame.to_dicts() == RECORDS[1:]
    with pytest.raises(AspectraError, match="no array 'july'"):
        open_table(path, ReadOptions(sheet="july"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"text": "a"},\n{"text": ', "not valid JSON.*line 3"),
        ('[{"text": "a"}, 4]', "record 2 is not an object"),
        ("[" * 100_000, "nested more than 32"),
        ("[]", "has no fields"),
        (json.dumps(["a" * 200_000]), "document of over 150,000 characters"),
    ],
    ids=["truncated", "scalar", "nested", "empty", "large"],
)
def test_malformed_document_raises(write_file, monkeypatch, content, message):
    monkeypatch.setattr(json_document, "MAX_DOCUMENT_CHARACTERS", 150_000)
    with pytest.raises(AspectraError, match=rf"in\.json.*{message}"):
        open_table(write_file(content, "in.json"))
