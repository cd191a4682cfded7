"""What the user may say about a file. Everything has a default."""

from msgspec import Struct


class ReadOptions(Struct, frozen=True, kw_only=True):
    encoding: str = "utf-8"
    separator: str | None = None  # None: taken from the file, as are the next two
    decimal: str | None = None
    header_line: int | None = None  # counted from 1; 0 for a file without a header
    columns: dict[str, str] = {}  # our name: the file's name
    source: str | None = None  # the one source to take from a journal


DEFAULTS = ReadOptions()
