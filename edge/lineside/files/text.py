"""Reads a text file, plain or gzipped, in pieces of whole lines."""

import gzip
import io
import zlib
from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO, TextIO

from lineside.core.errors import UserError

FIRST_PIECE_CHARS = 1 << 17  # what a table's columns hold is judged by its first piece
PIECE_CHARS = 1 << 14  # so that its cells stay in the processor's cache
MIN_PIECE_LINES = 100  # wide tables take longer pieces, as some of the work is done for each column of a piece
MAX_LINE_CHARS = 1 << 20  # 20,000 columns of 50 characters
MAX_CELL_LINES = 50  # in one quoted cell
MAX_EMPTY_LINES = 1_100_000  # in a row; a spreadsheet may save all of its 1,048,576
MAX_PACKING_RATIO = 250  # measurements pack 3 to 30 times, and a bomb 1,000 times
PACKING_GRACE_BYTES = 4 << 20

_GZIP_WINDOW = 31  # zlib's code for a stream with a gzip header
_FIRST_LOOK_BYTES = 1 << 16


def pieces(path: Path, encoding: str, max_line_chars: int = MAX_LINE_CHARS) -> Generator[str]:
    """Yield the file's text. Line ends become "\\n", and only the last piece can lack one."""
    try:
        with path.open("rb") as raw:
            packed = _unpacking(path, raw) if path.suffix.lower() == ".gz" else None
            with io.TextIOWrapper(packed or raw, encoding=encoding) as stream:
                size, empty_lines = FIRST_PIECE_CHARS, 0
                while piece := stream.read(size):
                    piece = _to_end_of_row(path, piece, stream, max_line_chars)
                    if packed:
                        refuse_bomb(path, raw.tell(), packed.tell())
                    lines = piece.count("\n")
                    empty_lines = empty_lines + lines if is_blank(piece) else 0
                    if empty_lines > MAX_EMPTY_LINES:
                        raise UserError(f"{path}: it has over {MAX_EMPTY_LINES:,} empty lines in a row")
                    size = min(max(PIECE_CHARS, MIN_PIECE_LINES * len(piece) // (lines + 1)), MAX_LINE_CHARS)
                    yield piece.replace("\ufeff", "")  # files that were joined have a byte-order mark each
    except UnicodeError:
        raise UserError(
            f"{path}: this is not {encoding} text; name its encoding, such as --encoding cp1252, gb18030 or utf-16"
        ) from None
    except LookupError:
        raise UserError(f"--encoding: {encoding!r} is not a text encoding") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path}: the gzip file is damaged or cut off ({error})") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror or error}") from None


def is_blank(text: str) -> bool:
    """Whether the text holds nothing but white space and separators."""
    return not text.lstrip(" \t\n,;|")


def refuse_bomb(path: Path, packed_bytes: int, unpacked_bytes: int) -> None:
    """Raise UserError if the file unpacks to far more than measurements do."""
    if unpacked_bytes > max(PACKING_GRACE_BYTES, MAX_PACKING_RATIO * packed_bytes):
        raise UserError(f"{path}: it unpacks to over {MAX_PACKING_RATIO} times its size, which measurements never do")


def _unpacking(path: Path, raw: BinaryIO) -> gzip.GzipFile:
    """Open a gzip file, after a look at its start: a bomb is refused before any of its rows is worked on."""
    start = raw.read(_FIRST_LOOK_BYTES)
    unpacked = zlib.decompressobj(_GZIP_WINDOW).decompress(start, MAX_PACKING_RATIO * _FIRST_LOOK_BYTES + 1)
    refuse_bomb(path, len(start), len(unpacked))
    raw.seek(0)
    return gzip.GzipFile(fileobj=raw)


def _to_end_of_row(path: Path, piece: str, stream: TextIO, max_line_chars: int) -> str:
    """Read on to the end of the line, and further while a quoted cell is open."""
    quotes = piece.count('"')
    for _ in range(MAX_CELL_LINES):
        line = stream.readline(max_line_chars)
        if len(line) == max_line_chars:
            raise UserError(f"{path}: a line is longer than the limit of {max_line_chars:,} characters")
        piece += line
        quotes += line.count('"')
        if quotes % 2 == 0:
            break
    return piece
