"""What has come of tightenings that are not recorded yet, and how it is kept across a restart."""

from collections.abc import Iterator, Mapping

from msgspec import Struct, json
from msgspec.structs import replace

from lineside.core.records import Curve
from lineside.devices.open_protocol.protocol.codes import Mid
from lineside.devices.open_protocol.protocol.desoutter import Frame, parse_frame, traces_of
from lineside.devices.open_protocol.protocol.framing import Message
from lineside.devices.open_protocol.protocol.operations import parse_operation, parse_values, with_values
from lineside.devices.open_protocol.protocol.repeats import lone_curve_key, result_key
from lineside.devices.open_protocol.protocol.results import Result, parse_result
from lineside.devices.open_protocol.protocol.stamps import stamps_apart_s
from lineside.devices.open_protocol.protocol.traces import ANGLE, TORQUE, Origin, Trace, parse_trace

# A message is kept in the memo as held/ORDER/NAME. These are the names, beside "angle", "torque" and "frame 01".
RESULT, VALUES, _NOTES = "result", "values", "notes"
_PREFIX = "held"

# Its place in the order of results. The second number orders fetched results that were put in after the first.
Rank = tuple[int, int]


class HeldSamples(Struct, eq=False):
    """What has come of one curve: its two traces, or the frames that make them."""

    origin: Origin
    traces: dict[str, Trace] = {}
    frames: list[Frame] = []
    maybe_repeat: bool = False  # it has no id, and its first frame has come before

    def is_whole(self) -> bool:
        return len(self.traces) == 2

    def add(self, piece: Trace | Frame) -> str:
        """Add a trace or the next frame, and return the name to keep its message under."""
        if isinstance(piece, Trace):
            self.traces[piece.kind] = piece
            own, its = self.origin, piece.origin
            if (its.vin and not own.vin) or (its.program and not own.program):
                self.origin = replace(own, vin=own.vin or its.vin, program=own.program or its.program)
            return piece.kind
        self.frames.append(piece)
        if len(self.frames) == piece.head.frames:
            self.traces = traces_of(self.frames)
        return f"frame {piece.number:02}"

    def is_continued_by(self, frame: Frame) -> bool:
        return bool(self.frames) and frame.head == self.frames[0].head and frame.number == len(self.frames) + 1

    def has_room_for(self, trace: Trace, tolerance_s: float) -> bool:
        """Return whether the trace may be this curve's other one, or a sound one in place of a damaged one."""
        own, its = self.origin, trace.origin
        if self.frames or (own.id, own.header_spindle) != (its.id, its.header_spindle):
            return False
        if any(one and other and one != other for one, other in ((own.vin, its.vin), (own.program, its.program))):
            return False
        if trace.kind in self.traces:
            return bool(self.traces[trace.kind].flaw) and own.time == its.time
        return (stamps_apart_s(own.time, its.time) or 0) <= tolerance_s

    def unlikeness(self, trace: Trace) -> tuple[bool, bool]:
        """Return whether the trace differs from this curve in its time, and in its number of samples."""
        return self.origin.time != trace.origin.time, any(own.count() != trace.count() for own in self.traces.values())

    def duration_s(self) -> float:
        return max((trace.duration_s() for trace in self.traces.values()), default=0.0)

    def what_is_missing(self) -> str:
        if self.frames:
            return f"only {len(self.frames)} of its {self.frames[0].head.frames} frames came"
        return f"the {ANGLE if TORQUE in self.traces else TORQUE} trace is missing"


def origin_of(piece: Trace | Frame) -> Origin:
    return piece.origin if isinstance(piece, Trace) else piece.head.origin


class _Notes(Struct, omit_defaults=True):
    """What the messages' data does not say."""

    rank: Rank
    tickets: list[str] = []
    fault: str | None = None  # once it is finished
    header_spindles: dict[str, int] = {}  # by the name of the message
    bolt: int | None = None  # which of a MID 1201's
    fetched: bool = False
    maybe_repeat: bool = False


class Held(Struct, kw_only=True, eq=False):
    """A result or a curve that waits for the other, or a finished tightening that waits for its turn."""

    order: int  # of its first message
    rank: Rank
    first_s: float
    latest_s: float
    result: Result | None = None
    samples: HeldSamples | None = None
    messages: dict[str, Message] = {}  # by name
    tickets: list[str] = []
    restored: bool = False
    in_doubt: bool = False  # it agrees with something that it could not be paired with
    curve: Curve | None = None  # its record, once nothing more is waited for

    @property
    def id(self) -> int | None:
        if self.result:
            return self.result.id
        return self.samples.origin.id if self.samples else None

    def name(self) -> str:
        return "a tightening" if self.id is None else f"tightening {self.id}"

    def is_maybe_repeat(self) -> bool:
        return self.result is None and self.samples is not None and self.samples.maybe_repeat

    def key(self) -> str:
        """Return the key of its record."""
        if self.result:
            return result_key(self.result, self.digests())
        assert self.samples
        return lone_curve_key(self.samples.origin, self.digests())

    def size(self) -> int:
        return sum(len(message.data) for message in self.messages.values())

    def digests(self) -> list[str]:
        """Return the digests of its messages other than the result. A first frame stands for all of them."""
        return [self.messages[name].digest() for name in (VALUES, ANGLE, TORQUE, "frame 01") if name in self.messages]

    def message_memo(self, name: str) -> dict[str, bytes]:
        message = self.messages[name]
        return {self._memo_key(name): b"%04d%03d%b" % (message.mid, message.revision, message.data)}

    def notes_memo(self) -> dict[str, bytes]:
        notes = _Notes(
            rank=self.rank,
            tickets=self.tickets,
            fault=None if self.curve is None else self.curve.fault,
            header_spindles={name: message.spindle for name, message in self.messages.items() if message.spindle},
            bolt=self.result.bolt if self.result else None,
            fetched=bool(self.result and self.result.fetched),
            maybe_repeat=bool(self.samples and self.samples.maybe_repeat),
        )
        return {self._memo_key(_NOTES): json.encode(notes)}

    def memo_keys(self) -> list[str]:
        return [self._memo_key(name) for name in (*self.messages, _NOTES)]

    def _memo_key(self, name: str) -> str:
        return f"{_PREFIX}/{self.order:010}/{name}"


def restore_held(memo: Mapping[str, bytes], now_s: float) -> Iterator[tuple[Held, str | None]]:
    """Yield all that the memo holds, oldest first. What was finished comes with its fault, and the rest with None."""
    by_order: dict[int, dict[str, bytes]] = {}
    for key, kept in memo.items():
        if key.startswith(f"{_PREFIX}/"):
            _, number, name = key.split("/")
            by_order.setdefault(int(number), {})[name] = kept

    for order, entries in sorted(by_order.items()):
        notes = _Notes(rank=(order, 0))  # journal format 1 has none
        if _NOTES in entries:
            notes = json.decode(entries.pop(_NOTES), type=_Notes)
        held = Held(order=order, rank=notes.rank, first_s=now_s, latest_s=now_s, tickets=notes.tickets, restored=True)
        for name, kept in sorted(entries.items()):  # which puts the frames in order, and a result before its values
            message = Message(int(kept[:4]), int(kept[4:7]), kept[7:], notes.header_spindles.get(name, 0))
            held.messages[name] = message
            _take_again(held, message, notes)
        yield held, notes.fault


def _take_again(held: Held, message: Message, notes: _Notes) -> None:
    if message.mid == Mid.OPERATION:
        result = next(result for result in parse_operation(message) if result.bolt == notes.bolt)
        held.result = replace(result, fetched=notes.fetched)
    elif message.mid == Mid.BOLT_VALUES:
        assert held.result
        held.result = with_values(held.result, parse_values(message))
    elif message.mid in (Mid.RESULT, Mid.OLD_RESULT):
        held.result = parse_result(message)
    else:
        piece = parse_trace(message) if message.mid == Mid.TRACE else parse_frame(message)
        held.samples = held.samples or HeldSamples(origin_of(piece), maybe_repeat=notes.maybe_repeat)
        held.samples.add(piece)
