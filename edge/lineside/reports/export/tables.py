"""CSV: one row a record, one row a sample, or the labels that go with those samples."""

import logging
import math
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec
import numpy as np

from lineside.core.records import TIGHTENING, Curve, Outcome, channel_key
from lineside.core.text import printable
from lineside.files.history import learned_as
from lineside.files.learnable import objection
from lineside.files.own_export import CHANNEL_PREFIX, FIXED_COLUMNS
from lineside.reports.export.items import Item
from lineside.reports.export.spool import Spool
from lineside.reports.export.times import iso_time

log = logging.getLogger(__name__)

# A spreadsheet that expects the other separator starts a new cell at each comma or semicolon, quoted or not.
_FORMULA = re.compile(r"""(?:^|(?<=[,;]))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
_HARMLESS = re.compile(r"\w[\w .:/+-]*")


def cell(text: str) -> str:
    """Return text as a cell. An apostrophe keeps a spreadsheet from running it as a formula."""
    if not text or _HARMLESS.fullmatch(text):
        return text
    return '"' + _FORMULA.sub("'", printable(text)).replace('"', '""') + '"'


_repeated_cell = lru_cache(4096)(cell)  # for the columns that hold the same few texts


def record_rows(items: Iterable[Item], box: str, spool: Spool, decimal: str = ".") -> Iterator[bytes]:
    """Yield the table of records. Each channel has a column, behind the fixed ones.

    With a decimal comma, semicolons separate the cells.
    """
    separator = "," if decimal == "." else ";"
    channels: dict[tuple[str, str], int] = {}
    for item in items:
        units = item.units
        values = {channels.setdefault((n, units.get(n, "")), len(channels)): v for n, v in item.values.items()}
        cells = [""] * len(channels)
        for place, value in values.items():
            if isinstance(value, str):
                cells[place] = cell(value)
            elif math.isfinite(value):
                cells[place] = repr(value).replace(".", decimal)
        spool.add(len(channels), separator.join(_fixed_cells(item, box) + cells) + "\r\n")
    spool.flush()
    names = [CHANNEL_PREFIX + name if channel_key(name) in FIXED_COLUMNS else name for name, _ in channels]
    headings = [cell(f"{name} [{unit}]" if unit else name) for name, (_, unit) in zip(names, channels, strict=True)]
    header = separator.join([*FIXED_COLUMNS, *headings])
    yield BOM_UTF8 + header.encode() + b"\r\n"  # Excel needs the mark to read UTF-8
    for width in spool.sections():
        padding = separator.encode() * (len(channels) - width)
        yield from (rows.replace(b"\r\n", padding + b"\r\n") for rows in spool.read(width))


def _fixed_cells(item: Item, box: str) -> list[str]:
    """Return a row's cells under FIXED_COLUMNS, in their order."""
    entry, verdict, label, seen, closed = item.entry, item.verdict, item.label, item.acknowledged, item.closed
    return [
        str(entry.seq),
        iso_time(entry.time_s),
        _repeated_cell(box),
        _repeated_cell(entry.station),
        _repeated_cell(verdict.source),
        cell(verdict.record),
        cell(item.part),
        _repeated_cell(verdict.program),
        verdict.outcome,
        cell(verdict.reasons()) if any(f.outcome is not Outcome.OK for f in verdict.findings) else "",
        item.part_outcome or "",
        *((cell(label.label), cell(label.by)) if label else ("", "")),
        _flag(verdict.bypassed),
        *((cell(seen.by), iso_time(seen.time_s), cell(seen.cause)) if seen else ("", "", "")),
        cell(item.record.device_time) if item.record else "",
        _flag(entry.clock_set),
        _repeated_cell(verdict.config),
        _repeated_cell(" ".join(item.models())),
        _repeated_cell(verdict.position),
        str(verdict.attempt or ""),
        str(verdict.visit or ""),
        *((closed.plc or "", str(closed.attempts), _flag(closed.reworked)) if closed else ("", "", "")),
        cell(item.released_by()),
        item.decision.fate if item.decision else "",
        _flag(item.cancelled),
        _flag(verdict.challenge),
    ]


def _flag(value: bool) -> str:
    return "true" if value else "false"


def sample_rows(items: Iterable[Item]) -> Iterator[bytes]:
    """Yield the table of samples. A curve's id is its number in the journal, since a controller's own may repeat."""
    yield b"id,time_s,angle_deg,torque_nm,program,part,position\r\n"
    left_out = 0
    for item in items:
        if not isinstance(curve := item.record, Curve):
            continue
        if curve.operation != TIGHTENING or curve.fault or not len(curve.torque_nm):
            left_out += 1
            continue
        axes = (curve.time_s, curve.angle_deg, curve.torque_nm)
        samples = np.full((max(map(len, axes)), 3), math.nan)
        for place, axis in enumerate(axes):
            samples[: len(axis), place] = axis
        start = b"%d," % item.entry.seq
        end = f",{cell(item.verdict.program)},{cell(item.part)},{cell(item.verdict.position)}\r\n".encode()
        numbers = msgspec.json.encode(samples.tolist())[2:-2].replace(b"null", b"")  # five times as fast as repr
        yield start + numbers.replace(b"],[", end + start) + end
    if left_out:
        log.warning("left out %d curves that are faulty, have no samples or are no tightening", left_out)


def label_rows(items: Iterable[Item], undone: set[int]) -> Iterator[bytes]:
    """Yield the labels that training would take from the journal. What it would leave out is not listed."""
    yield b"id,label,group\r\n"
    for item in items:
        seq, label = item.entry.seq, item.label.label if item.label else ""
        if item.record and not objection(item.record, item.verdict, label, seq in undone):
            yield f"{seq},{cell(learned_as(label, item.part, seq).label)},{cell(item.part)}\r\n".encode()
