"""Gauges and balances on a serial port, by push or by request."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Literal

from msgspec import Meta

from lineside.core.errors import DeviceError
from lineside.core.records import VALUE, Reading, channel_key
from lineside.core.settings import Seconds, Settings
from lineside.devices.base import Device, Link
from lineside.devices.gauge.protocol.formats import FORMATS, GaugeFormat, channel_number, custom_format
from lineside.devices.gauge.protocol.reader import GaugeChannel, GaugeDecoder
from lineside.devices.serial_line.port import SerialPort
from lineside.devices.serial_line.protocol.settings import Baud, Framing
from lineside.devices.serial_line.protocol.template import DecimalMark, LineTemplate
from lineside.devices.serial_line.source import LineSettings, LineSource

MAX_UNSTORED = 2000  # readings between two looks at the journal; no real gauge sends as many in a second
DTR_PULSE_S = 0.15  # a simplex Opto-RS cable needs 110 ms
_SILENCE = "silence"  # a cause of being down

Decimals = Annotated[int, Meta(ge=0, le=18)] | Literal["any"] | None
Number = Annotated[int, Meta(ge=0, le=99)]
Tag = Annotated[str, Meta(min_length=1, max_length=64)]


class ChannelSettings(Settings, frozen=True, kw_only=True):
    """One entry of a gauge's `channels`, in its long form."""

    channel: Number | Tag
    unit: str = ""
    decimals: Decimals = None


class GaugeSettings(LineSettings, frozen=True, kw_only=True):
    """A source of the kind `gauge`."""

    gives = "readings"

    format: str
    channels: dict[str, Number | Tag | ChannelSettings] = {}
    unit: str = ""
    decimals: Decimals = None
    program: str | int = ""
    # The line. What is left out is the format's.
    baud: Baud | None = None
    framing: Framing | None = None
    dtr: bool = True
    rts: bool | None = None
    xonxoff: bool | None = None
    # By request, or else the gauge sends by itself.
    request_every_s: Seconds | None = None
    request: str = ""
    request_by_dtr: bool = False
    timeout_s: Seconds = 1.5
    silent_after_s: Seconds | None = None
    # format = "custom"
    line: str = ""
    ignore: tuple[str, ...] = ()
    decimal: DecimalMark = "."

    def __post_init__(self) -> None:
        if self.format not in (*FORMATS, "custom"):
            raise ValueError(f"`format` must be one of {', '.join(FORMATS)} or custom, not {self.format!r}")
        if self.format == "custom" and not self.line:
            raise ValueError('format = "custom" needs `line`, such as "{value} {unit}"')
        if self.format != "custom" and (self.line or self.ignore or self.decimal != "."):
            raise ValueError('`line`, `ignore` and `decimal` are only for format = "custom"')
        gauge_format, channels = self.gauge_format(), self.channel_table()
        if self.channels and not gauge_format.has_channels:
            raise ValueError(f"this {self.format} format has no channel numbers, so it takes no `channels`")
        if len({channel_key(channel.name) for channel in channels.values()} - {""}) < len(self.channels):
            raise ValueError("each entry of `channels` needs a name and a channel of its own")
        for number in filter(None, channels):
            if self.format != "custom" and not number.isdigit():
                raise ValueError(f"`channels`: {self.format} numbers its channels, so {number.decode()!r} is none")
            if len(numbers := self._number_fields()) > 1 and number.decode() not in numbers:
                raise ValueError(f"`channels`: `line` has no field {number.decode()!r}")
        if self.request_every_s is None and (self.request or self.request_by_dtr):
            raise ValueError("`request` and `request_by_dtr` need `request_every_s`")
        if self.request_every_s is not None and not (self.request or gauge_format.request or self.request_by_dtr):
            raise ValueError(f"format {self.format} has no request of its own: set `request`, or let the gauge send")

    def gauge_format(self) -> GaugeFormat:
        """Return the built-in format that `format` names, or the user's own."""
        if self.format in FORMATS:
            return FORMATS[self.format]
        line, *ignored = (LineTemplate(text, self.decimal) for text in (self.line, *self.ignore))
        return custom_format(line, ignored)

    def _number_fields(self) -> list[str]:
        """Return the names of the numbers in a custom `line`."""
        return LineTemplate(self.line).numbers if self.line else []

    def channel_table(self) -> dict[bytes | None, GaugeChannel]:
        """Return the channels by the number or field that the gauge sends. A lone gauge's is under None."""
        numbers = self._number_fields()
        entries = self.channels or {name: name for name in numbers if len(numbers) > 1}
        table: dict[bytes | None, GaugeChannel] = {}
        for name, entry in entries.items():
            own = entry if isinstance(entry, ChannelSettings) else ChannelSettings(channel=entry)
            number = str(own.channel).encode()
            decimals = self.decimals if own.decimals is None else own.decimals
            key = number if len(numbers) > 1 else channel_number(number)
            table[key] = GaugeChannel(name, own.unit or self.unit, decimals)
        return table or {None: GaugeChannel(numbers[0] if numbers else VALUE, self.unit, self.decimals)}

    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channel_table().values())

    def units_of(self, channel: str) -> tuple[str, ...]:
        for own in self.channel_table().values():
            if own.name == channel:
                return own.units(self.gauge_format())
        return ()

    def fixed_program(self) -> str:
        return str(self.program)

    def is_polled_by_clock(self) -> bool:
        return self.request_every_s is not None

    def open(self, link: Link) -> Device:
        return Gauge(self, link)


class Gauge(LineSource):
    """Turns a gauge's lines into readings, and asks for them if the settings say so.

    What a gauge sends by itself stands for a part, so a bad line is a reading with a fault. A bad answer to a request
    stands for none: the gauge is down until it answers well.
    """

    def __init__(self, settings: GaugeSettings, link: Link) -> None:
        super().__init__(settings, link)
        self._settings, self._format = settings, settings.gauge_format()
        self.marked_start = self._format.marked_start
        self._memo_prefix = f"{settings.format}: "  # what was learned of another make says nothing of this one
        memo = {
            key.removeprefix(self._memo_prefix): fact
            for key, fact in link.memo.items()
            if key.startswith(self._memo_prefix)
        }
        self._decoder = GaugeDecoder(self._format, settings.channel_table(), str(settings.program), memo)
        self._asked: str | None = None  # the channel whose answer is due: "" for the whole gauge, None for none
        self._answered: Callable[[], None] = lambda: None
        self._heard_at = 0.0
        self._unstored = 0
        self._storing: asyncio.Task[None] | None = None

    async def run(self) -> None:
        settings, gauge_format = self._settings, self._format
        rts = (gauge_format.rts or settings.request_by_dtr) if settings.rts is None else settings.rts
        xonxoff = gauge_format.xonxoff if settings.xonxoff is None else settings.xonxoff
        baud, framing = settings.baud or gauge_format.baud, settings.framing or gauge_format.framing
        try:
            with SerialPort(
                settings.port, baud, framing, self.received, dtr=settings.dtr, rts=rts, xonxoff=xonxoff
            ) as port:
                self._port = port
                await self.settle(port)
                await (self._poll(port, settings.request_every_s) if settings.request_every_s else self._listen(port))
        finally:
            self.closed()
            if self._storing:
                self._storing.cancel()
            self._asked = None

    def take(self, lines: list[bytes]) -> None:
        decoder = self._decoder
        events = [event for line in lines if (event := decoder.decode(line))]
        mended = _SILENCE  # the cause of being down that these lines put an end to
        if self._asked is not None:
            cause = _bad_answer(self._asked)
            readings = (event for event in events if isinstance(event, Reading))
            answer = next(filter(self._is_answer, readings), None)
            if answer and self._take_answer(answer.fault):
                mended = cause
            elif answer:
                events.remove(answer)
        if decoder.learned:
            self.link.submit(*events, memo={self._memo_prefix + key: fact for key, fact in decoder.learned.items()})
            decoder.learned.clear()
        elif events:
            self.link.submit(*events)
        if events:
            self._heard_at = asyncio.get_running_loop().time()
            if mended in self.troubles:  # only now, or the part before would show its green in between
                self.trouble(mended)
            self._unstored += len(events)
            if self._unstored >= MAX_UNSTORED:
                self._keep_pace()
        if decoder.notes:
            for note in decoder.notes:
                self.link.count(note.what, note.detail)
            decoder.notes.clear()

    def _keep_pace(self) -> None:
        """Stop reading while the journal is behind, which would otherwise have to drop readings."""

        async def store() -> None:
            await self.link.stored()
            self._port.hold(False)

        if self._storing and not self._storing.done():
            self._port.hold(True)
        else:
            self._unstored, self._storing = 0, asyncio.create_task(store())

    def lose(self, reason: str) -> None:
        if self._asked is None:
            self.link.submit(Reading(program=str(self._settings.program), fault=reason))
        else:
            self._take_answer(reason)

    def is_sound(self, line: bytes) -> bool:
        return self._decoder.is_measurement(line)

    def _is_answer(self, reading: Reading) -> bool:
        """Whether the reading answers the request that is out, and is not another channel's late answer."""
        return not self._asked or not reading.values or self._asked in reading.values

    def _take_answer(self, fault: str) -> bool:
        """End the wait for an answer, and return whether it was a good one."""
        if fault:
            self.trouble(_bad_answer(self._asked or ""), fault)
        self._asked = None
        self._answered()
        return not fault

    async def _listen(self, port: SerialPort) -> None:
        """Wait for what the gauge sends by itself. It is down while it has been silent for `silent_after_s`."""
        limit_s, clock = self._settings.silent_after_s, asyncio.get_running_loop().time
        self._heard_at = clock()
        self.trouble(_SILENCE)
        while limit_s:
            if (left_s := self._heard_at + limit_s - clock()) <= 0:
                self.trouble(_SILENCE, f"nothing was sent for {limit_s:g} s")
            await port.watch(left_s if left_s > 0 else limit_s)
        await port.watch()

    async def _poll(self, port: SerialPort, every_s: float) -> None:
        """Ask the gauge, or each of its channels in turn, every so often."""
        settings, clock = self._settings, asyncio.get_running_loop().time
        request = (settings.request or self._format.request).encode()
        requests = {"": request.replace(b"{channel}", b"1")}
        if settings.channels and b"{channel}" in request and not settings.request_by_dtr:
            table = settings.channel_table()
            requests = {table[number].name: request.replace(b"{channel}", number) for number in filter(None, table)}
        self.troubles |= {_bad_answer(name): "no answer yet" for name in requests}
        while True:
            due = clock() + every_s
            for name, request in requests.items():
                await self._ask(port, name, request)
            await port.watch(max(due - clock(), 0))

    async def _ask(self, port: SerialPort, name: str, request: bytes) -> None:
        """Send one request, and wait for its answer or its time-out."""
        self._asked, self._answered = name, port.wake
        if self._settings.request_by_dtr:
            await self._pulse_dtr(port)
        else:
            port.write(request)
        if self._asked is not None:
            await port.watch(self._settings.timeout_s)
        if self._asked is not None:
            self.cut()  # half an answer must not join the next one
        if self._asked is not None:
            reason = f"{name or 'the gauge'} did not answer within {self._settings.timeout_s:g} s"
            self.link.count("timeouts", reason)
            self._take_answer(reason)

    async def _pulse_dtr(self, port: SerialPort) -> None:
        try:
            port.serial.dtr = False
            await asyncio.sleep(DTR_PULSE_S)
            port.serial.dtr = True
        except OSError as error:
            raise DeviceError(f"cannot pulse DTR on {self._settings.port}: {error.strerror}") from error


def _bad_answer(channel: str) -> str:
    """Return the cause of being down that stands until this channel answers a request well."""
    return f"request {channel}"
