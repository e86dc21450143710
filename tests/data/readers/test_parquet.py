import pytest

from aspectra.data import open_table
from aspectra.errors import AspectraError


def test_truncated_parquet_raises(write_file):
    with pytest.raises(AspectraError, match=r"in\.parquet.*not a valid Parquet file"):
        open_table(write_file(b"PAR1 and no more", "in.parquet")).read()
