import gzip
import random
import subprocess
import sys

import pytest

from aspectra.data import open_table
from aspectra.errors import AspectraError

STANDARD_CSV = 'id,text,rooms\n007,"Café très bon, it’s ""fine""",4\n008,Tiny room,\n'
EXPECTED_ROWS = [("007", 'Café très bon, it’s "fine"', "4"), ("008", "Tiny room", None)]


def replace_separator(separator):
    """Return STANDARD_CSV with `separator` between cells. The comma inside the review is unchanged."""
    return STANDARD_CSV.replace(", ", "\0").replace(",", separator).replace("\0", ", ")


CSV_VARIANTS = {
    "standard": STANDARD_CSV,
    "crlf": STANDARD_CSV.replace("\n", "\r\n"),
    "cr": STANDARD_CSV.replace("\n", "\r"),
    "no final newline": STANDARD_CSV.rstrip(),
    "semicolons": replace_separator(";"),
    "tabs": replace_separator("\t"),
    "separator directive": "sep=;\n" + replace_separator(";"),
    "bom": STANDARD_CSV.encode("utf-8-sig"),
    "cp1252": STANDARD_CSV.encode("cp1252"),
    "utf-16": replace_separator("\t").encode("utf-16"),
    "gzip": gzip.compress(STANDARD_CSV.encode(), mtime=0),
    "title": "Guest reviews\nExported:,2024-05-01\n\n" + STANDARD_CSV,
    "padded title": "Guest reviews, May;;\n;;\n" + replace_separator(";"),
    "empty rows": "\n" + STANDARD_CSV.replace("\n008", "\n,,\n\n008") + "\n\n",
    "trailing separators": STANDARD_CSV.replace("\n", ",\n"),
    "padded separators": replace_separator(", "),
    "padded unquoted cells": replace_separator(", ").replace(', "Caf', ',"Caf'),
    "totals": STANDARD_CSV + "Total,,4\n\n",
    "quoted empty cell": STANDARD_CSV.replace("room,\n", 'room,""\n'),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_parse_to_same_frame(write_file, variant):
    frame = open_table(write_file(CSV_VARIANTS[variant])).read().frame
    assert (frame.columns, frame.rows()) == (["id", "text", "rooms"], EXPECTED_ROWS)


@pytest.mark.parametrize(
    ("content", "expected_texts"),
    [
        ('text,n\nA 32" TV,1\n"two\nlines",2\n', ['A 32" TV', "two\nlines"]),
        ('text\tn\n"Great" stay\t1\n"Never again\t2\nFine\t3\n', ['"Great" stay', '"Never again', "Fine"]),
        ("text\nGood, very good\n\nBad, sad\n", ["Good, very good", None, "Bad, sad"]),
        ("text;n\nGood, cheap;4,5\nBad, dear;1,5\n", ["Good, cheap", "Bad, dear"]),
        (",text\n0,Good\n1,Bad\n", ["Good", "Bad"]),
        ("text,n\n", []),
        ("text,n\nGood,5\nAverage,3\n", ["Good", "Average"]),
        ('id\ttext\n1\t"Lovely\n2\tFine\n3\tA 30"\n4\tOk\n', ['"Lovely', "Fine", 'A 30"', "Ok"]),
        ('text\tsize\n"Lovely\t30"\nFine\t2\n', ['"Lovely', "Fine"]),
        ('id\ttext\n1\t"Lovely\n\tindented"\n2\t"two\nlines"\n', ["Lovely\n\tindented", "two\nlines"]),
    ],
)
def test_nonstandard_csv_preserves_texts(write_file, content, expected_texts):
    assert open_table(write_file(content)).read().frame["text"].to_list() == expected_texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,text\n1,Good\n2,Bad, sad\n3,Fine\n", "row 3 has 3 cells, but there are 2"),
        ("id,text\n1,Good, cheap\n2,Bad, sad\n", "row 2 has 3 cells"),
        ("id,text,n\n1,Good,5\n2,Dirty\nand rude,1\n3,Fine,3\n", "row 3 has only 2 of 3 cells, and ends with 'Dirty'"),
        ('id,text,n\r\n1,"Good,\r\n\r\ncheap",\r\n\r\n2,The room was', "row 4 has only 2 of 3 cells"),
        ('id,text,n\n1,A 32" TV,5\n2,The room was', "row 3 has only 2 of 3 cells"),
        ('id,text\n1,Good\n2,"cut sho', "row 3 has a quoted cell"),
    ],
)
def test_malformed_csv_raises(write_file, content, message):
    with pytest.raises(AspectraError, match=rf"in\.csv.*{message}"):
        open_table(write_file(content)).read()


@pytest.mark.parametrize("separator", ["\t", "|"])
@pytest.mark.parametrize("seed", range(20))
def test_quotes_in_unquoted_file_never_merge_rows(write_file, separator, seed):
    rng = random.Random(seed)
    texts = ['"Lovely my foot', 'A bed of 30"', "Fine", 'A 5" screen', '"Quiet" it was not']
    rows = [(str(index), rng.choice(texts), rng.choice(texts)) for index in range(8)]
    content = "".join(separator.join(row) + "\n" for row in [("id", "title", "text"), *rows])
    assert open_table(write_file(content)).read().frame.rows() == rows


def test_row_numbers_match_spreadsheet_rows(write_file):
    path = write_file('Title\n\nid,text\n1,"a\nb"\n,\n2,c\n')
    batch = open_table(path).read()
    assert [batch.describe_row(0), batch.describe_row(1)] == [f"{path}, row 4", f"{path}, row 6"]


def test_standard_csv_imports_no_slow_modules(write_file):
    code = "import sys; from aspectra.data import open_table; open_table(sys.argv[1]).read(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, write_file(STANDARD_CSV)], text=True).split()
    assert not {"charset_normalizer", "clevercsv", "python_calamine", "pandas", "pyarrow", "xlsxwriter"} & set(modules)
