import pytest

from aspectra.data import check_column_conflicts, open_table
from aspectra.errors import AspectraError


def test_batches_are_bounded_and_split_at_row_boundaries(write_file, monkeypatch):
    monkeypatch.setattr("aspectra.data.readers.delimited.BLOCK_CHARACTERS", 100)
    monkeypatch.setattr("aspectra.data.table.BATCH_ROWS", 3)
    monkeypatch.setattr("aspectra.data.table.BATCH_BYTES", 50)
    texts = [f"line\r\n{index}" for index in range(20)] + ["x" * 60] + [f"more\n{index}" for index in range(20)]
    rows = [f'{index},"{text}"\r\n' for index, text in enumerate(texts)]
    rows[35], texts[35] = '35,a 5" gap\r\n', 'a 5" gap'  # the unescaped quote forces the fallback parser
    batches = list(open_table(write_file("id,text\r\n" + "".join(rows))).iter_batches(["TEXT"]))
    assert [text for batch in batches for text in batch.frame["text"]] == texts
    assert max(batch.frame.height for batch in batches) == 3
    assert ["x" * 60] in [batch.frame["text"].to_list() for batch in batches]
    assert batches[-1].describe_row(batches[-1].frame.height - 1).endswith("row 42")


def test_empty_table_yields_one_empty_batch():
    assert [batch.frame.shape for batch in open_table([]).iter_batches()] == [(0, 1)]


def test_columns_match_by_normalized_name(write_file):
    table = open_table(write_file(" Review\xa0Body ,Rooms,rooms,x,x,^.*$\na,1,2,3,4,5\n"))
    assert table.read(["review body", "rooms", "x_2", "^.*$"]).frame.row(0) == ("a", "2", "4", "5")
    assert not table.has_column("service")
    with pytest.raises(AspectraError, match=r"no column 'romos'. Did you mean 'rooms'"):
        table.find_column("romos")
    with pytest.raises(AspectraError, match="several columns like 'ROOMS'"):
        table.find_column("ROOMS")
    with pytest.raises(AspectraError, match="already has 'x'"):
        check_column_conflicts(table, ["X", "y"])
