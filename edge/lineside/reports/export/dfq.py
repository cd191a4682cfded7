"""The Q-DAS ASCII transfer format (AQDEF). A station's program is a part, and a channel a characteristic."""

import logging
import math
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from lineside.core.records import TIGHTENING, Curve, Reading, program_key
from lineside.core.text import printable
from lineside.journal.configurations import Configurations, Limits
from lineside.reports.export.items import Item
from lineside.reports.export.spool import Spool
from lineside.reports.export.times import iso_time

log = logging.getLogger(__name__)

_NUMBER = "\0"  # stands for a characteristic's number, which runs through the file and so is known only at the end


class _Measurand(Struct, frozen=True):
    """What tells one characteristic from another."""

    source: str
    channel: str
    unit: str
    limits: Limits  # values that were judged by other limits are another characteristic


def dfq(items: Iterable[Item], configurations: Configurations, spool: Spool) -> Iterator[bytes]:
    """Yield the file in pieces."""
    parts: dict[tuple[str, str], dict[_Measurand, int]] = {}  # by station and program, each one's section of the spool
    count = 0
    left_out: Counter[str] = Counter()
    for item in items:
        verdict, record, numbers = item.verdict, item.record, _measured(item)
        if why := _why_left_out(item, numbers):
            left_out[why] += 1
            continue
        sections = parts.setdefault((item.entry.station, program_key(verdict.program)), {})
        about = _about(item)
        for channel, value in numbers.items():
            unit = record.unit(channel) if record else ""
            characteristic = _Measurand(verdict.source, channel, unit, configurations.limits(verdict, channel))
            if characteristic not in sections:
                sections[characteristic] = count
                count += 1
            spool.add(sections[characteristic], f"K0001/{_NUMBER} {value!r}\r\n{about}")
    spool.flush()
    if left_out:
        counts = "; ".join(f"{why}: {rows:,}" for why, rows in left_out.items())
        log.warning("rows left out, which csv and jsonl have. %s", counts)

    # Characteristics are numbered from 1 in this order. Each has the text before its values, and their section.
    heads: list[tuple[str, int]] = []
    for part, ((station, program), sections) in enumerate(parts.items(), 1):
        part_head = _part_head(part, configurations.box, station, program)
        for characteristic, section in sections.items():
            heads.append((part_head + _characteristic_head(len(heads) + 1, characteristic), section))
            part_head = ""
    is_ascii = spool.is_ascii and all(head.isascii() for head, _ in heads)
    yield (b"" if is_ascii else BOM_UTF8) + b"K0100 %d\r\n" % count
    for number, (head, section) in enumerate(heads, 1):
        yield head.encode()
        yield from (text.replace(_NUMBER.encode(), b"%d" % number) for text in spool.read(section))


def _measured(item: Item) -> dict[str, float]:
    """Return the row's numbers that can be trusted. A tightening's final values can, whatever became of its curve."""
    record = item.record
    if isinstance(record, Curve) and record.operation == TIGHTENING:
        values = record.values if record.fault else item.values
    elif isinstance(record, Reading) and not record.fault:
        values = item.values
    else:
        values = {}
    return {name: value for name, value in values.items() if not isinstance(value, str) and math.isfinite(value)}


def _why_left_out(item: Item, numbers: dict[str, float]) -> str:
    """Return why the row does not belong in a study of the process, or "" if it does."""
    if item.cancelled:
        return "Cancelled readings"
    if item.verdict.challenge:
        return "Of challenge parts"
    return "" if numbers else "Without a measurement"


def _fields(number: int | str, fields: dict[str, str]) -> str:
    """Return the lines for these K-fields of one part or characteristic. Empty ones are left out."""
    return "".join([f"{key}/{number} {text}\r\n" for key, text in fields.items() if text])


def _text(text: str, length: int | None = None) -> str:
    """Return text that fits a field: line breaks and the format's separators, 0x0F and 0x14, are spelt out."""
    return printable(text).strip()[:length]


def _part_head(number: int, box: str, station: str, program: str) -> str:
    """Return the fields that name a part: its number and name, the machine and the operation."""
    name = " program ".join(filter(None, [station or "no station", program]))
    fields = {"K1001": _text(program or name, 30), "K1002": _text(name, 80), "K1082": _text(box, 40)}
    return _fields(number, fields | {"K1086": _text(station, 40)})


def _characteristic_head(number: int, characteristic: _Measurand) -> str:
    """Return the fields that describe a characteristic: its number, name, limits and unit."""
    low, high = characteristic.limits
    fields = {
        "K2001": str(number),
        "K2002": _text(f"{characteristic.source}.{characteristic.channel}", 80),
        "K2004": "0",  # measured, not counted
        "K2110": "" if low is None else repr(low),
        "K2111": "" if high is None else repr(high),
        "K2120": "" if low is None else "1",  # a limit of the specification, not a natural one
        "K2121": "" if high is None else "1",
        "K2142": _text(characteristic.unit, 20),
    }
    return _fields(number, fields)


def _about(item: Item) -> str:
    """Return the fields that go with each value of a row: its time, its verdict and its part."""
    verdict = item.verdict
    notes = [verdict.outcome.value, f"seq {item.entry.seq}", f"config {verdict.config[:12]}"]
    notes += [f"model {model[:12]}" for model in item.models()]
    if verdict.bypassed:
        notes.append("bypassed")
    if item.label:
        notes.append(f"label {item.label.label[:30]}")
    if item.acknowledged:
        notes.append(f"acknowledged by {item.acknowledged.by[:30]}: {item.acknowledged.cause[:40]}")
    fields = {
        "K0004": iso_time(item.entry.time_s)[:19].replace("T", "/"),  # year first, as no reader can swap that round
        "K0009": _text("; ".join(filter(None, [*notes, verdict.reasons()])), 255),
        "K0014": _text(item.part),  # never shortened: it might become another part's
    }
    return _fields(_NUMBER, fields)
