"""Writes a command's result to where `--out` says."""

import sys
from collections.abc import Iterable
from pathlib import Path

from lineside.files.atomic import replacing


def is_plain_file(out: Path) -> bool:
    """Whether `--out` names a file, new or old, and not standard output, a pipe or a device."""
    return str(out) != "-" and (out.is_file() or not out.exists())


def write_output(pieces: Iterable[bytes], out: Path | None) -> None:
    """Write to standard output, or replace the file `out` in one step, or write into the pipe that it names."""
    if out is None or str(out) == "-":
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.flush()
    elif is_plain_file(out):
        with replacing(out.resolve()) as partial, partial.open("wb") as file:
            file.writelines(pieces)
    else:  # a pipe or a device, which must not be replaced
        with out.open("wb") as file:
            file.writelines(pieces)
