"""Byte and text streams over a file, with gzip decompression and encoding detection."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from aspectra.errors import AspectraError
from aspectra.progress import report_info

MAX_ROW_CHARACTERS = 32_000_000
SAMPLE_BYTES = 1 << 20

_GZIP_SIGNATURE = b"\x1f\x8b"
_DETECTABLE_ENCODINGS = ("cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32")
_ERROR_CONTEXT_BYTES = 25  # shown on each side of an undecodable sequence


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[Any]:
    """Open `path` as a binary stream, which is decompressed if the file is gzip. `name` identifies it in messages.

    Raises:
        AspectraError: Opening, reading or decompressing the file fails, also inside the block.
    """
    try:
        with path.open("rb") as file:
            is_gzip = file.read(len(_GZIP_SIGNATURE)) == _GZIP_SIGNATURE
            file.seek(0)
            yield gzip.GzipFile(fileobj=file) if is_gzip else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise AspectraError(f"{name} is a corrupt or incomplete gzip file ({error}). Copy it again.") from error
    except OSError as error:
        raise AspectraError(f"Cannot read {name}: {error.strerror or error}. Check it and its permissions.") from error


@dataclass(frozen=True)
class TextFile:
    """A text file with a known encoding.

    Attributes:
        path: The file, which may be compressed with gzip.
        name: Identifies the file in messages.
        encoding: A Python codec name.
        has_bom: True if the file starts with a byte-order mark.
    """

    path: Path
    name: str
    encoding: str
    has_bom: bool

    @classmethod
    def from_sample(cls, path: Path, name: str, sample: bytes, encoding: str | None) -> Self:
        """Describe the file at `path`, given its first bytes.

        Args:
            path: The file.
            name: Identifies the file in messages.
            sample: The first SAMPLE_BYTES of the decompressed content.
            encoding: A Python codec name, or None to detect the encoding from `sample`.

        Raises:
            AspectraError: `encoding` is unknown, or `sample` is not text in a detectable encoding.
        """
        if encoding is not None:
            try:
                "".encode(encoding)
            except (LookupError, ValueError) as error:
                raise AspectraError(f"{encoding!r} is not an encoding. Try utf-8, cp1252 or utf-16.") from error
        has_bom = sample.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return cls(path, name, encoding or ("utf-8" if _is_utf8(sample) else _detect_encoding(sample, name)), has_bom)

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """Open a text stream that starts after any byte-order mark and does not translate line endings.

        Raises:
            AspectraError: The file cannot be read or decoded, also inside the block.
        """
        with open_bytes(self.path, self.name) as file, io.TextIOWrapper(file, self.encoding, newline="") as stream:
            try:
                if stream.read(1) != "\ufeff":
                    stream.seek(0)
                yield stream
            except UnicodeError as error:
                raise AspectraError(
                    f"{self.name} is not all {self.encoding} text{_format_error_context(error)}. Save it as UTF-8, "
                    "or name its encoding, such as `encoding='cp1252'`.",
                    encoding=self.encoding,
                ) from error

    def iter_lines(self, stream: IO[str]) -> Iterator[str]:
        """Yield the remaining lines of `stream`, which `open` returned.

        Raises:
            AspectraError: A line exceeds MAX_ROW_CHARACTERS. The limit bounds memory use.
        """
        while line := stream.readline(MAX_ROW_CHARACTERS + 1):
            if len(line) > MAX_ROW_CHARACTERS:
                raise AspectraError(
                    f"{self.name} has a line of over {MAX_ROW_CHARACTERS:,} characters. Give one review on each row."
                )
            yield line


def _is_utf8(sample: bytes) -> bool:
    is_complete_file = len(sample) < SAMPLE_BYTES  # otherwise the sample may end inside a character
    try:
        codecs.utf_8_decode(sample, "strict", is_complete_file)
    except UnicodeDecodeError:
        return False
    return b"\0" not in sample[:4]  # ASCII encoded as UTF-16 is also valid UTF-8


def _detect_encoding(sample: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=list(_DETECTABLE_ENCODINGS)).best()
    if match is None:
        raise AspectraError(
            f"{name} is not UTF-8, UTF-16 or Windows-1252 text, nor Parquet or xlsx. "
            "If it is text, name its encoding, such as `encoding='gb18030'`.",
            encoding=None,
        )
    encoding = codecs.lookup(match.encoding).name
    report_info(f"Reading {name} as {encoding}. If characters are decoded incorrectly, give `encoding`.", encoding=None)
    return encoding


def _format_error_context(error: UnicodeError) -> str:
    """Return a message clause that quotes the text around a decoding `error`, or "" if it has no position."""
    if not isinstance(error, UnicodeDecodeError):
        return ""
    context = error.object[max(error.start - _ERROR_CONTEXT_BYTES, 0) : error.end + _ERROR_CONTEXT_BYTES]
    return f", near {context.decode(error.encoding, 'replace')!r}"
