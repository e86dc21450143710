import json

import pytest

from aspectra.data import open_table
from aspectra.errors import AspectraError


def test_schema_covers_nested_sparse_and_mixed_type_fields(write_file):
    records = [
        {"id": 2**70, "review": {"body": "Good \ud83d", "tags": ["a"]}, "n": 4},
        {"id": 7, "review": None, "n": float("nan"), "late": [{"k": True}]},
    ]
    table = open_table(write_file("\n".join(map(json.dumps, records)), "in.jsonl"))
    assert (table.row_count, table.find_column("Body")) == (2, "review.body")
    assert table.read(["id", "review.body", "tags", "n", "late"]).frame.rows() == [
        (str(2**70), "Good \ufffd", ["a"], 4, None),
        ("7", None, None, None, '[{"k": true}]'),
    ]


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("in.jsonl", '{"a": 1}\n\n{"a": \n', "line 3 is not valid JSON"),
        ("in.jsonl", '{"a": 1}\n[1]', "line 2 is not an object"),
        ("in.jsonl", '{"a":' * 40 + "1" + "}" * 40, "line 1 is nested more than 32"),
        ("in.jsonl", '{"a":' + "[" * 100_000 + "]" * 100_000 + "}", "line 1 is nested more than 32"),
        ("in.jsonl", '{"a.b": 1, "a": {"b": 2}}', "both make the column 'a.b'"),
    ],
    ids=["truncated", "array", "nested objects", "nested arrays", "duplicate column"],
)
def test_malformed_jsonl_raises(write_file, file_name, content, message):
    with pytest.raises(AspectraError, match=f"{file_name}.*{message}"):
        open_table(write_file(content, file_name)).read()
