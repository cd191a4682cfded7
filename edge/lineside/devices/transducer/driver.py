"""A transducer that streams torque and angle as lines on a serial port."""

import asyncio
import uuid
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from lineside.core.events import WorkBegun
from lineside.core.records import MAX_SAMPLES, Curve
from lineside.core.settings import Seconds
from lineside.devices.base import Device, Link
from lineside.devices.serial_line.port import SerialPort
from lineside.devices.serial_line.protocol.lines import quoted
from lineside.devices.serial_line.protocol.settings import Baud, Framing
from lineside.devices.serial_line.protocol.template import DecimalMark, LineTemplate
from lineside.devices.serial_line.source import LineSettings, LineSource, LinesPerSecond
from lineside.devices.transducer.protocol import CurveCutter, SampleReader, Trigger

BLIND_LINES = 8  # this many bad lines in a row could hide a whole tightening
_UNHEARD = "no sample yet"
_TICKET = "ticket"  # in the memo, while a tightening is under way

Positive = Annotated[float, Meta(gt=0, le=1e9)]
Scale = Annotated[float, Meta(ge=-1e9, le=1e9)]
Samples = Annotated[int, Meta(ge=1, le=MAX_SAMPLES)]


class TransducerSettings(LineSettings, frozen=True, kw_only=True):
    """A source of the kind `transducer`."""

    gives = "curves"

    baud: Baud = 115_200
    framing: Framing = "8N1"
    max_lines_per_s: LinesPerSecond = 20_000
    line: str = "{torque},{angle}"
    decimal: DecimalMark = "."
    torque_scale: Scale = 1.0
    angle_scale: Scale = 1.0
    time_scale: Positive = 1.0
    angle_wraps_at: Positive | None = None
    sample_rate_hz: Positive | None = None
    trigger_nm: Positive
    end_nm: Positive | None = None
    min_turn_deg: Positive = 90
    hold_samples: Samples = 50
    lead_samples: Samples = 5000
    max_samples: Samples = MAX_SAMPLES
    continuous: bool = True
    silent_after_s: Seconds = 1.0
    program: str | int = ""

    def __post_init__(self) -> None:
        self.reader()  # raises ValueError for a `line` that will not do
        if not (self.torque_scale and self.angle_scale):
            raise ValueError("`torque_scale` and `angle_scale` must not be 0")
        if (self.end_nm or 0) > self.trigger_nm:
            raise ValueError(f"`end_nm` ({self.end_nm}) must not be above `trigger_nm` ({self.trigger_nm})")

    def reader(self) -> SampleReader:
        scales = self.torque_scale, self.angle_scale, self.time_scale
        return SampleReader(LineTemplate(self.line, self.decimal), scales, self.angle_wraps_at)

    def trigger(self) -> Trigger:
        return Trigger(
            start_nm=self.trigger_nm,
            end_nm=self.end_nm or self.trigger_nm / 2,
            hold_samples=self.hold_samples,
            lead_samples=min(self.lead_samples, self.max_samples),
            min_turn_deg=self.min_turn_deg,
            max_samples=self.max_samples,
            sample_s=1 / self.sample_rate_hz if self.sample_rate_hz else None,
        )

    def fixed_program(self) -> str:
        return str(self.program)

    def open(self, link: Link) -> Device:
        return Transducer(self, link)


class Transducer(LineSource):
    """Reads the stream of samples, announces each tightening as it begins, and submits its curve when it ends."""

    def __init__(self, settings: TransducerSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._settings, self._reader = settings, settings.reader()
        self._cutter = CurveCutter(settings.trigger(), str(settings.program))
        self._heard_at = 0.0
        self._bad_lines = 0  # in a row
        self._blind = ""  # why tightenings could go by unseen
        self._ticket = ""  # of the tightening that is under way

    async def run(self) -> None:
        settings, clock = self._settings, asyncio.get_running_loop().time
        self._blind, self._heard_at = _UNHEARD, clock()
        self._ticket = self.link.memo.get(_TICKET, b"").decode()
        if self._ticket:
            self._submit(Curve(program=str(settings.program), fault="the daemon stopped during the tightening"))
        try:
            with SerialPort(settings.port, settings.baud, settings.framing, self.received) as port:
                await self.settle(port)
                if not settings.continuous and self._blind == _UNHEARD:  # so the tool is at rest
                    self._cutter.pause("", expected=True)
                    self._set_blind("")
                while True:
                    if (left_s := self._heard_at + settings.silent_after_s - clock()) <= 0:
                        self._on_silence()
                    await port.watch(left_s if left_s > 0 else settings.silent_after_s)
        finally:
            self.closed()
            self._submit(self._cutter.pause("the port was closed during the tightening"))

    def take(self, lines: list[bytes]) -> None:
        read, add = self._reader.read, self._cutter.add
        for line in lines:
            if sample := read(line):
                self._bad_lines = 0
                if curve := add(sample):
                    self._submit(curve)
            else:
                self._bad_lines += 1
                reason = f"unreadable line {quoted(line)}"
                self.link.count("garbage", reason)
                self._cutter.spoil(f"the curve was broken by an {reason}")
        if self._cutter.is_triggered() and not self._ticket:
            self._ticket = uuid.uuid4().hex
            self.link.submit(WorkBegun(ticket=self._ticket), memo={_TICKET: self._ticket.encode()})
        if self._bad_lines < len(lines):
            self._heard_at = asyncio.get_running_loop().time()
        if self._bad_lines >= BLIND_LINES:
            self._set_blind("its lines are unreadable: check `baud` and `line`")
        elif self._cutter.stuck:
            self._set_blind("the torque does not fall below `end_nm`: check the transducer's zero")
        elif self._bad_lines < len(lines):
            self._set_blind("")

    def lose(self, reason: str) -> None:
        self._cutter.spoil(reason)
        self._set_blind(reason)

    def is_sound(self, line: bytes) -> bool:
        return self._reader.is_sample(line)

    def _on_silence(self) -> None:
        """End the tightening that is under way. A transducer that should stream all the time is down as well."""
        continuous = self._settings.continuous
        if continuous and self._bad_lines < BLIND_LINES:
            self._set_blind(f"no sample for {self._settings.silent_after_s:g} s")
        self._submit(self._cutter.pause("the samples stopped during the tightening", expected=not continuous))

    def _set_blind(self, blind: str) -> None:
        """Say why tightenings could go by unseen, which puts the source down. With "" it is up again."""
        if blind != self._blind:
            self._blind = blind
            self.trouble("samples", blind)

    def _submit(self, curve: Curve | None) -> None:
        """Submit the curve, if there is one, with the ticket that announced it."""
        if curve and self._ticket:
            ticket, self._ticket = self._ticket, ""
            self.link.submit(replace(curve, begun=(ticket,)), memo={_TICKET: None})
        elif curve:  # all of it came at once
            self.link.submit(curve)
