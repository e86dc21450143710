import pytest
import xlsxwriter


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes `content` (str or bytes) to `name` under `tmp_path`, and returns the path."""

    def write(content, name="in.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def write_xlsx(tmp_path):
    """Return a function that writes a workbook with one sheet of rows per keyword, and returns its path."""

    def write(**sheets):
        path = tmp_path / "in.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as writer:
            for sheet_name, rows in sheets.items():
                sheet = writer.add_worksheet(sheet_name)
                for row_index, row in enumerate(rows):
                    sheet.write_row(row_index, 0, row)
        return path

    return write
