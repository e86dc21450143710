import json

import polars as pl
import pytest

from aspectra.data.opinion_labels import read_opinion_labels
from aspectra.errors import AspectraError

ASPECTS = ["Food", "service"]
OPINIONS = [
    {"aspect": "food", "polarity": "Positive"},
    {"aspect": "service", "polarity": "conflict"},
    {"aspect": "view", "polarity": "neutral"},
]
RECORDS = [{"text": "One", "opinions": OPINIONS}, {"text": "Two", "opinions": []}]
SENTENCES = [{"start": 0, "end": 3, "opinions": OPINIONS}, {"start": 4, "end": 7, "opinions": []}]
FILES = {
    "labels.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "reviews.jsonl": json.dumps({"text": "One Two", "sentences": SENTENCES}),
    "labels.csv": "Text,Aspect,Polarity\nOne,food,positive\nTwo,,\nOne,service,conflict\nOne,view,neutral\n",
}


@pytest.mark.parametrize("source_name", [*FILES, "records", "frame"])
def test_every_layout_gives_the_same_labels(tmp_path, source_name):
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    source = {"records": RECORDS, "frame": pl.DataFrame(RECORDS)}.get(source_name, tmp_path / source_name)
    labels = read_opinion_labels(source, ASPECTS)
    assert (labels.texts, labels.unknown_aspects) == (["One", "Two"], {"view": 1})
    assert labels.mask.tolist() == [[[0, 0, 1], [1, 0, 1]], [[0, 0, 0], [0, 0, 0]]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,aspect,polarity\nA,food,positive\nB,food,good\n", "row 3: an opinion has the unknown polarity 'good'"),
        ("text,aspect,polarity\nA,food,\n", "no 'polarity'"),
        ("text,aspect,polarity\nA,,positive\n", "no 'aspect'"),
        ("text,aspect,polarity\n,food,positive\n", "'text' is empty"),
        ("text,aspect,polarity\nA,view,positive\n", "Its aspects are 'view'"),
        ("text,aspect\nA,food\n", "need 'text' and 'opinions'"),
        ("text,opinions\nA,food\n", "JSON array of objects"),
        ('text,sentences\nA,"[{""start"": 0, ""end"": 9}]"\n', "offsets from 0 to 1"),
    ],
)
def test_invalid_labels_raise(tmp_path, content, message):
    (tmp_path / "labels.csv").write_text(content)
    with pytest.raises(AspectraError, match=message):
        read_opinion_labels(tmp_path / "labels.csv", ASPECTS)


@pytest.mark.parametrize("cells", [",", " , ", "none,", "None,none", ",none", "-,-", "N/A,N/A", "no opinion,"])
def test_placeholders_mean_no_opinion(tmp_path, cells):
    (tmp_path / "labels.csv").write_text(f"text,aspect,polarity\nA,food,positive\nB,{cells}\n")
    labels = read_opinion_labels(tmp_path / "labels.csv")
    assert (labels.texts, labels.aspect_names) == (["A", "B"], ("food",))
    assert labels.mask.tolist() == [[[0, 0, 1]], [[0, 0, 0]]]


def test_edited_sheet_with_lists_abbreviations_and_cleared_rows(tmp_path):
    (tmp_path / "labels.csv").write_text(
        'row,text,aspect,polarity,note\n1,A,"food, Service",NEG,\n2,,,,cleared\n,,,,\n3,B,food;view,pos,\n'
        "4,C,service,mixed,\n5,D,food,none,\n"
    )
    labels = read_opinion_labels(tmp_path / "labels.csv", ASPECTS)
    assert (labels.texts, labels.unknown_aspects, labels.denied_aspects) == (list("ABCD"), {"food;view": 1}, (0,))
    assert labels.mask.sum((1, 2)).tolist() == [2, 0, 2, 0]
    assert labels.mask[0, :, 0].all()
    assert labels.mask[2, 1].tolist() == [1, 0, 1]


def test_rows_that_differ_in_spaces_or_quotes_are_one_sentence():
    texts = ['It\'s "good" here', "it’s\xa0“good”\nhere "]
    rows = pl.DataFrame({"text": texts, "aspect": ASPECTS, "polarity": "positive"})
    labels = read_opinion_labels(rows, ASPECTS)
    assert (labels.texts, labels.mask.tolist()) == (texts[:1], [[[0, 0, 1], [0, 0, 1]]])
