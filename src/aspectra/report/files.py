"""Recognizing the files of a report by their content, which is the same in every release."""

import re
import zipfile
import zlib
from pathlib import Path

_HEADER_BYTES = 200_000  # covers the title and the inline styles, which precede the page's header
_PAGE_PATTERN = re.compile(rb'(?s)<!doctype html>.*?</head>\s+<body>\s+<header>\s+<p class="brand">Aspectra report</p>')
_SHEET_NAMES_PATTERN = re.compile("overview/distribution/drivers/([a-z_]+/)*about")
# XlsxWriter's. A spreadsheet application writes its own version when it saves the user's edits.
_APPLICATION_VERSION = b"<AppVersion>12.0000</AppVersion>"


def is_report_file(path: Path) -> bool:
    """Return whether `path` is a report's page, or a report's workbook that no other application has saved since.

    An unreadable file is not a report.
    """
    try:
        if not zipfile.is_zipfile(path):
            with path.open("rb") as file:
                return bool(_PAGE_PATTERN.match(file.read(_HEADER_BYTES)))
        with zipfile.ZipFile(path) as archive:
            sheet_names = re.findall('<sheet name="([^"]*)"', archive.read("xl/workbook.xml").decode())
            is_unedited = _APPLICATION_VERSION in archive.read("docProps/app.xml")
        return is_unedited and bool(_SHEET_NAMES_PATTERN.fullmatch("/".join(sheet_names)))
    except (OSError, KeyError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error):
        return False
