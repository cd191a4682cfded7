"""Opens a workbook (.xlsx, .xls, .ods) as a table, and picks its sheet."""

import logging
import signal
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import msgspec

from lineside.core.errors import UserError
from lineside.files.cells import Rows
from lineside.files.layout import Layout, find_layout
from lineside.files.options import ReadOptions
from lineside.files.text import refuse_bomb

log = logging.getLogger(__name__)

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNPACKED_BYTES = 500 << 20  # a million rows of a dozen columns
# Its reader may use so much memory, and so much more for each unpacked byte. Real sheets need a third of that.
_BASE_MEMORY_BYTES, _MEMORY_PER_BYTE = 400 << 20, 20
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class _CellsMessage(msgspec.Struct):
    """One line from `workbook_cells`."""

    refusal: str = ""
    sheet: str = ""
    is_whole: bool = False
    lines: list[int] = []
    cells: list[list[str]] = []

    def rows(self) -> Rows:
        return Rows(self.cells, self.lines)

    def holds_anything(self) -> bool:
        return any("".join(row).strip() for row in self.cells)


def is_workbook(path: Path) -> bool:
    """Whether the file is a workbook by its content: many a controller calls its text export .xls."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(4) in (_ZIP, _OLE)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def open_workbook(path: Path, options: ReadOptions) -> tuple[Layout, Iterator[Rows]]:
    """Return the layout of the table in a workbook, and all rows of its sheet."""
    memory_bytes = _BASE_MEMORY_BYTES + _MEMORY_PER_BYTE * _unpacked_bytes(path)
    messages = _read(path, memory_bytes, options.sheet)
    first = next(messages, None)
    if first and not first.is_whole:
        messages = _read(path, memory_bytes, _choose_sheet(path, [first, *messages], options))
        first = next(messages, None)
    if not first or not first.holds_anything():
        raise UserError(f"{path}: the sheet is empty")
    return find_layout(first.rows(), options), (message.rows() for message in chain([first], messages))


def _unpacked_bytes(path: Path) -> int:
    """Return the size of the workbook's content, and refuse one that is past the limits."""
    size = path.stat().st_size
    with path.open("rb") as file:
        is_zip = file.read(4) == _ZIP
    if is_zip:
        try:
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
                refuse_bomb(path, size, unpacked)
                size = unpacked
                if size <= MAX_UNPACKED_BYTES and archive.testzip():  # or the sizes that it states could be false
                    raise zipfile.BadZipFile("a checksum is wrong")
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
            raise UserError(f"{path}: the workbook is damaged or cut off ({error})") from None
    if size > MAX_UNPACKED_BYTES:
        raise UserError(f"{path}: it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB; save it as CSV")
    return size


def _read(path: Path, memory_bytes: int, sheet: str | None) -> Iterator[_CellsMessage]:
    # -P keeps Python from importing what lies in the user's folder.
    command = [sys.executable, "-P", "-m", "lineside.files.workbook_cells", str(path.absolute()), str(memory_bytes)]
    command += [] if sheet is None else [sheet]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdout
        for line in child.stdout:
            if not line.endswith(b"\n"):
                break
            message = msgspec.json.decode(line, type=_CellsMessage)
            if message.refusal:
                raise UserError(f"{path}: {message.refusal}")
            yield message
    if child.returncode == -signal.SIGABRT:
        raise UserError(
            f"{path}: reading it would take over {memory_bytes >> 20:,} MB of memory. It is damaged, or a sheet has a "
            "stray cell far from its table; delete that, or save the sheet as CSV"
        )
    if child.returncode:
        raise UserError(f"{path}: the workbook is damaged, or too large to read; save the sheet as CSV")


def _choose_sheet(path: Path, sheets: list[_CellsMessage], options: ReadOptions) -> str:
    """Return the only sheet with the names that the user gave, or else the only one with a table of numbers."""
    layouts = {sheet.sheet: find_layout(sheet.rows(), options) for sheet in sheets if sheet.holds_anything()}
    if not layouts:
        raise UserError(f"{path}: every sheet is empty")
    most_names = max(layout.given_names for layout in layouts.values())
    named = [name for name, layout in layouts.items() if layout.given_names == most_names]
    with_numbers = [name for name in named if layouts[name].data_rows]
    with_table = [name for name in with_numbers if layouts[name].header_cells and layouts[name].data_rows > 1]
    fitting = with_table or with_numbers or named
    if len(fitting) > 1:
        raise UserError(f"{path}: pick a sheet with --sheet, from {', '.join(map(repr, fitting))}")
    if len(layouts) > 1:
        log.info(
            "%s: reading the sheet %r, and not the %d other (--sheet overrides)", path, fitting[0], len(layouts) - 1
        )
    return fitting[0]
