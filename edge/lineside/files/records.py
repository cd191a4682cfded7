"""Reads records from whatever the user names: tables, workbooks, Q-DAS and Rexroth files, folders and journals."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path

from lineside.core.errors import UserError
from lineside.core.records import Curve, Record
from lineside.devices.rexroth.protocol import MAX_JSON_BYTES, parse_rexroth
from lineside.files import dfq, history, workbook
from lineside.files.batch import Batch
from lineside.files.curve_columns import holds_curves
from lineside.files.curves import CurveReader
from lineside.files.dfq_records import dfq_readings
from lineside.files.left_out import LeftOut
from lineside.files.options import DEFAULTS, ReadOptions
from lineside.files.own_export import exported_records, is_own_export
from lineside.files.readings import readings_in
from lineside.files.sheet import TableReader
from lineside.files.text import pieces
from lineside.journal.reader import is_journal

log = logging.getLogger(__name__)

Paths = Iterable[Path | str] | Path | str

MAX_HELD_BYTES = 4 << 30  # of records that training holds at once: 170,000 curves of 1,000 samples
_JSON_BATCH = 64
_JSON = (".json", ".json.gz")
# A folder stands for its files of the first of these kinds that it has.
_KINDS_IN_A_FOLDER = (_JSON, (".csv", ".csv.gz", ".tsv", ".tsv.gz"), (".dfq", ".dfx"), workbook.SUFFIXES)


def expand(paths: Paths) -> list[Path]:
    """Return the files that the paths stand for."""
    found: list[Path] = []
    named = list(map(Path, [paths] if isinstance(paths, Path | str) else paths))
    for path in named:
        if path.is_dir() and not is_journal(path):
            found += _files_in(path)
        elif path.suffix.lower() == ".dfd" and (value_files := dfq.value_files(path)):
            found += [file for file in value_files if file not in named]
        else:
            found.append(path)
    return found


def _files_in(folder: Path) -> list[Path]:
    """Return the files in and below a folder, in the order of the numbers in their names."""
    inside = [file for file in folder.rglob("*") if file.is_file() and not _is_hidden(file.relative_to(folder))]
    kinds = [[file for file in inside if file.name.lower().endswith(endings)] for endings in _KINDS_IN_A_FOLDER]
    kinds = [files for files in kinds if files]
    if not kinds:
        raise UserError(f"{folder}: this folder holds no .json, .csv or .dfq file, no workbook and no journal")
    if others := [file for files in kinds[1:] for file in files]:
        log.info("%s: left out %d files of other kinds, such as %s", folder, len(others), others[0].name)
    return sorted(kinds[0], key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "~$")) for part in path.parts)  # "~$" marks a workbook as open


def is_json(path: Path) -> bool:
    return path.name.lower().endswith(_JSON)


def read_records(paths: Paths, options: ReadOptions = DEFAULTS) -> Iterator[list[Record]]:
    """Yield the records in the order of the files, each file's oldest first. No batch is empty.

    What is left out is reported at the end.
    """
    tally = LeftOut()
    for batch in read_batches(paths, options, tally):
        if records := counting(batch, tally):
            yield records
    tally.report()


def counting(batch: Batch, tally: LeftOut) -> list[Record]:
    """Return the records that tell of the process, and count the others as left out."""
    for reason in batch.set_aside.values():
        tally.add(reason)
    if not batch.set_aside:
        return batch.records
    return [record for index, record in enumerate(batch.records) if index not in batch.set_aside]


def read_batches(paths: Paths, options: ReadOptions, tally: LeftOut) -> Iterator[Batch]:
    """Yield all records, also those that an export sets aside. A journal may give several sources."""
    for are_json, files in groupby(expand(paths), is_json):
        if are_json:
            while curves := [_read_rexroth(path, options) for path in islice(files, _JSON_BATCH)]:
                yield Batch([*curves])
        else:
            for path in files:
                yield from read_file(path, options, tally, mixed=True)


def read_file(
    path: Path,
    options: ReadOptions,
    tally: LeftOut,
    *,
    curves: bool | None = None,
    mixed: bool = False,
) -> Iterator[Batch]:
    """Yield one file's records.

    With `curves` true, a table must hold curves. With it false, one that could hold either is taken as readings.
    Only with `mixed` may a journal give several sources.
    """
    if is_json(path):
        yield Batch([_read_rexroth(path, options)])
    elif is_journal(path):
        yield from map(Batch, history.records_in(path, options.source, mixed=mixed, curves=bool(curves)))
    elif dfq.is_dfq(path):
        yield from dfq_readings(path, options, tally)
    else:
        sheet = open_sheet(path, options, tally)
        if is_own_export(sheet):
            if curves:
                raise UserError(f"{path}: this export holds no samples; `lineside export --curves` writes them")
            yield from exported_records(sheet)
        elif curves or holds_curves(sheet, prefer_readings=curves is False):
            yield from CurveReader(sheet).batches()
        else:
            yield from readings_in(sheet)


def open_sheet(path: Path, options: ReadOptions, tally: LeftOut) -> TableReader:
    """Open a table that must have rows."""
    sheet = TableReader(path, options, tally)
    if not sheet.first.lines:
        raise UserError(f"{path}: there are no rows below the header {sheet.listing()}. {tally.sentence()}".strip())
    return sheet


def _read_rexroth(path: Path, options: ReadOptions) -> Curve:
    content = bytearray()
    for piece in pieces(path, options.encoding, MAX_JSON_BYTES):
        content += piece.encode(errors="replace")
        if len(content) > MAX_JSON_BYTES:
            break
    return parse_rexroth(bytes(content), str(path))


class Allowance:
    """Counts the memory of records that are kept, and refuses those past the limit."""

    _RECORD_BYTES, _VALUE_BYTES, _SAMPLE_BYTES = 400, 60, 24

    def __init__(self) -> None:
        self._bytes = 0

    def take(self, record: Record) -> None:
        samples = len(record.torque_nm) if isinstance(record, Curve) else 0
        self._bytes += self._RECORD_BYTES + self._VALUE_BYTES * len(record.values) + self._SAMPLE_BYTES * samples
        if self._bytes > MAX_HELD_BYTES:
            raise UserError(f"the records need more than the limit of {MAX_HELD_BYTES >> 30} GB of memory; take fewer")


def read_curves(paths: Paths, options: ReadOptions = DEFAULTS) -> list[Curve]:
    curves, allowance, tally = [], Allowance(), LeftOut()
    for path in expand(paths):
        for batch in read_file(path, options, tally, curves=True):
            for record in batch.records:
                if isinstance(record, Curve):
                    allowance.take(record)
                    curves.append(record)
    tally.report()
    if not curves:
        raise UserError("there are no curves in these files")
    return curves
