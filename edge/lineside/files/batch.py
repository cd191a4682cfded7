"""Some of a file's records, as every reader hands them on."""

from msgspec import Struct

from lineside.core.records import Record


class Batch(Struct, frozen=True):
    """A file may also say which of its records tell nothing about the process, and which were rejected."""

    records: list[Record]
    set_aside: dict[int, str] = {}  # by index, one of the reasons in `left_out`
    rejected: dict[int, str] = {}  # by index, the words of the findings
    alarmed: set[int] = set()  # not rejected, but with a warning or with an alarm in shadow
