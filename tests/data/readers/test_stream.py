import gzip
import logging

import pytest

from aspectra.data import ReadOptions, open_table
from aspectra.data.readers import stream
from aspectra.errors import AspectraError

ACCENTED_CSV = 'id,text,rooms\n007,"Café très bon, it’s ""fine""",4\n008,Tiny room,\n'


def test_truncated_gzip_raises(write_file):
    path = write_file(gzip.compress(ACCENTED_CSV.encode(), mtime=0)[:-12], "in.csv.gz")
    with pytest.raises(AspectraError, match=r"in\.csv\.gz.*incomplete gzip"):
        open_table(path).read()


def test_undecodable_byte_after_sample_raises(write_file):
    path = write_file(b"text\n" + b"ascii\n" * 200_000 + b"caf\xe9 au lait\n")
    with pytest.raises(AspectraError, match=r"in\.csv.*not all utf-8 text, near .*caf.*`encoding='cp1252'`") as raised:
        open_table(path).read()
    assert raised.value.parameters == {"encoding": "utf-8"}


def test_line_over_limit_raises(write_file, monkeypatch):
    monkeypatch.setattr(stream, "MAX_ROW_CHARACTERS", 50)
    with pytest.raises(AspectraError, match="line of over 50"):
        open_table(write_file("text\n" + "a" * 100))


def test_detected_encoding_is_reported(write_file, caplog):
    with caplog.at_level(logging.INFO, "aspectra"):
        open_table(write_file(ACCENTED_CSV.encode("cp1252")))
    assert "as cp1252" in caplog.text


def test_encoding_option_overrides_detection(write_file):
    path = write_file("text\n很好\n".encode("gb18030"))
    assert open_table(path, ReadOptions(encoding="gb18030")).read().frame.item() == "很好"
    with pytest.raises(AspectraError, match="not an encoding"):
        open_table(path, ReadOptions(encoding="klingon"))
