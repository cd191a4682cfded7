"""Parsers for the lines that each make of gauge sends.

Only whole lines match, since "the first number" of `ERR3` or `911` is no measurement.
"""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from lineside.devices.channel_units import MM, PLAIN_UNITS
from lineside.devices.serial_line.protocol.settings import Framing
from lineside.devices.serial_line.protocol.template import LineTemplate


class GaugeValue(Struct, frozen=True):
    """A value that the gauge has measured."""

    channel: bytes  # as the gauge numbers it, with no leading zeros; empty where the format has none
    digits: bytes
    unit: bytes = b""


class GaugeFailure(Struct, frozen=True):
    """The gauge was asked for a measurement, and has none."""

    reason: str
    channel: bytes | None = None
    what: str = "errors"  # the tally that it goes to


class ChannelOff(Struct, frozen=True):
    """A channel that is switched off."""

    channel: bytes


class CancelRequest(Struct, frozen=True):
    """The operator takes back the channel's latest reading."""

    channel: bytes


class GaugeNote(Struct, frozen=True):
    """A line that stands for no part."""

    what: str
    detail: str


ParsedLine = Sequence[
    GaugeValue | GaugeFailure | ChannelOff | CancelRequest | GaugeNote
]  # all that one line says; empty for garbage


class GaugeFormat(Struct, frozen=True, kw_only=True):
    """How to talk to one make of gauge."""

    parse: Callable[[bytes], ParsedLine]
    baud: int = 9600
    framing: Framing = "8N1"
    rts: bool = True
    xonxoff: bool = False
    request: str = ""  # with {channel} where each channel is asked by itself
    has_channels: bool = False
    marked_start: bool = True  # whether the tail of a line can never pass for a whole one
    fixed_decimals: bool = True  # whether, with no unit in the line, other decimals mean another unit
    units: tuple[str, ...] = (MM,)  # what it may measure in while the source states no `unit`


def channel_number(text: bytes) -> bytes:
    """Return a channel's number without leading zeros."""
    return text.lstrip(b"0") or text[-1:]


_MITUTOYO = re.compile(rb"0(\d)A([+-](?=.{8}\Z)\d+\.\d+)")
_MITUTOYO_ERROR = re.compile(rb"9(\d)(\d)")
_MITUTOYO_ERRORS = {b"1": "no data from the gauge", b"2": "bad data from the gauge"}


def mitutoyo(line: bytes) -> ParsedLine:
    """Parse a line of a Mitutoyo input tool or multiplexer, such as `01A+0012.345`."""
    if match := _MITUTOYO.fullmatch(line):
        return (GaugeValue(match[1], match[2]),)
    if match := _MITUTOYO_ERROR.fullmatch(line):
        return (GaugeFailure(f"error {line.decode()}: {_MITUTOYO_ERRORS.get(match[2], 'no measurement')}", match[1]),)
    return ()


_U_WAVE = re.compile(rb"DT1\d\d(\d\d)([+-](?=.{12}\Z)\d+\.\d+)([MI0])")
_U_WAVE_UNITS = {b"M": b"mm", b"I": b"inch", b"0": b""}
_U_WAVE_STATUS = re.compile(rb"ST1\d\d(\w\w)\w{9,10}(\d\d)")  # the id has 10 digits in print, 9 in a capture
_U_WAVE_NOTES = {
    b"00": ("low_battery", "the transmitter's battery is low"),
    b"02": ("notices", "a transmitter is not registered"),
    b"51": ("notices", "the search has ended"),
}
_U_WAVE_CANCEL = b"99"
_U_WAVE_ERRORS = {
    b"01": "the gauge does not answer its transmitter",
    b"03": "a reading was lost on the air",
    b"04": "the transmitter is disconnected",
    b"05": "the gauge has no data",
    b"50": "bad request",
}


def u_wave(line: bytes) -> ParsedLine:
    """Parse a line of a Mitutoyo U-WAVE receiver: a measurement, a status or a device's description."""
    if match := _U_WAVE.fullmatch(line):
        return (GaugeValue(channel_number(match[1]), match[2], _U_WAVE_UNITS[match[3]]),)
    if match := _U_WAVE_STATUS.fullmatch(line):
        channel, code = channel_number(match[1]), match[2]
        if code == _U_WAVE_CANCEL:
            return (CancelRequest(channel),)
        if code in _U_WAVE_NOTES:
            what, words = _U_WAVE_NOTES[code]
            return (GaugeNote(what, f"channel {channel.decode()}: {words}"),)
        return (GaugeFailure(f"status {code.decode()}: {_U_WAVE_ERRORS.get(code, 'no measurement')}", channel),)
    return (
        (GaugeNote("notices", f"device description {line.decode()}"),) if re.fullmatch(rb"[TR]I1\w{,99}", line) else ()
    )


_SYLVAC = re.compile(rb"([+\- ]\d{1,9}\.\d{1,9}) ?[<=>]?")
_SYLVAC_ERRORS = {
    b"ERR0": "sensor error",
    b"ERR1": "bad command",
    b"ERR2": "parity error",
    b"ERR3": "out of range",
    b"OV": "out of range",
}


def sylvac(line: bytes) -> ParsedLine:
    """Parse a line of a Sylvac gauge, such as `+012.345`."""
    if match := _SYLVAC.fullmatch(line):
        return (GaugeValue(b"", match[1]),)
    if line in _SYLVAC_ERRORS:
        return (GaugeFailure(f"{line.decode()}: {_SYLVAC_ERRORS[line]}"),)
    return (
        (GaugeNote("notices", f"{line.decode()} was switched on"),) if re.fullmatch(rb"SY\d{3}[\d.]{,9}", line) else ()
    )


_MAHR = re.compile(
    rb"(?:(?P<feature>[1-9]) +|M(?P<m1240>[1-9]),)?"
    rb"(?:(?P<error>ERR\d\d?)"
    rb"|(?P<sign>[+\- ]?)(?P<d>\d{1,3}):(?P<m>[0-5]\d):(?P<s>[0-5]\d) +dms"
    rb"|(?P<digits>[+\- ]\d{1,9}\.\d{1,9})(?: *(?P<unit>mm|um|inch|in|deg|rad))?)"
    rb"(?: *[<=>]){,2} *"
)


def mahr(line: bytes) -> ParsedLine:
    """Parse a line of a Mahr gauge, which may hold several features with semicolons between them."""
    said: dict[bytes, GaugeValue | GaugeFailure | ChannelOff] = {}
    for part in line.split(b";"):
        match = _MAHR.fullmatch(part)
        if not match or (feature := match["feature"] or match["m1240"] or b"1") in said:
            return ()
        if error := match["error"]:
            said[feature] = (
                ChannelOff(feature) if error == b"ERR6" else GaugeFailure(f"error {error.decode()}", feature)
            )
        elif match["d"]:
            degrees = int(match["d"]) + int(match["m"]) / 60 + int(match["s"]) / 3600
            said[feature] = GaugeValue(feature, b"%s%.6f" % (match["sign"], degrees), b"deg")
        elif match["unit"] or match["m1240"]:
            said[feature] = GaugeValue(feature, match["digits"], match["unit"] or b"")
        else:
            return ()
    return tuple(said.values())


_UNSTABLE = GaugeFailure("the weight is not stable", what="unstable")
_SICS = re.compile(rb"S ([SD]) +(-?\d{1,9}(?:\.\d{1,9})?) +([A-Za-z%]{1,6}) *")
_SICS_ERRORS = {
    b"S I": "the balance is busy, or found no stable weight",
    b"S +": "overload",
    b"S -": "underload",
    b"ES": "unknown command",
    b"ET": "transmission error",
    b"EL": "the command cannot be carried out",
}


def mt_sics(line: bytes) -> ParsedLine:
    """Parse a line of a balance that speaks Mettler Toledo's MT-SICS, such as `S S 100.00 g`."""
    if match := _SICS.fullmatch(line):
        return (GaugeValue(b"", match[2], match[3]) if match[1] == b"S" else _UNSTABLE,)
    if line in _SICS_ERRORS:
        return (GaugeFailure(f"{line.decode()}: {_SICS_ERRORS[line]}"),)
    return (GaugeNote("notices", line.decode()),) if re.fullmatch(rb'I4 A "[\w ./-]{,40}"|Z A', line) else ()


# With the comparator on, its result stands between the status and the weight. The station has limits of its own.
_AND = re.compile(
    rb"(?P<status>ST|QT|US),(?:(?:OK|HI|LO|HH|LL|--|  ),)?"
    rb"(?P<digits>[+-](?=.{11,12}\Z)\d+(?:\.\d+)?)(?=.{3}\Z) *(?P<unit>[A-Za-z%]+) *"
)


def a_and_d(line: bytes) -> ParsedLine:
    """Parse a line of an A&D balance, such as `ST,+00100.00  g`."""
    if match := _AND.fullmatch(line):
        return (_UNSTABLE if match["status"] == b"US" else GaugeValue(b"", match["digits"], match["unit"]),)
    if line.startswith(b"OL,"):
        return (GaugeFailure("OL: overload"),)
    if re.fullmatch(rb"EC,E\d\d", line):
        return (GaugeFailure(f"error {line.decode()}"),)
    return (GaugeNote("notices", "a command was acknowledged"),) if line == b"\x06" else ()


FORMATS = {
    "mitutoyo": GaugeFormat(parse=mitutoyo, request="{channel}\r", has_channels=True),
    "u-wave": GaugeFormat(parse=u_wave, baud=57600, has_channels=True),
    "sylvac": GaugeFormat(parse=sylvac, baud=4800, framing="7E2", rts=False, request="?\r"),
    "mahr": GaugeFormat(
        parse=mahr, framing="7E2", request="?\r", has_channels=True, marked_start=False, units=(MM, "deg")
    ),
    "mt-sics": GaugeFormat(parse=mt_sics, xonxoff=True, request="SI\r\n", units=("g",)),
    "and": GaugeFormat(parse=a_and_d, baud=2400, framing="7E1", request="Q\r\n", units=("g",)),
}


def custom_format(template: LineTemplate, ignored: Sequence[LineTemplate] = ()) -> GaugeFormat:
    """Return the format that a user's `line` describes. Of several numbers, each is a channel named as its field."""
    several, has_channel, has_unit = len(template.numbers) > 1, "channel" in template.fields, "unit" in template.fields
    if not template.numbers or (has_channel and several):
        raise ValueError("`line` needs a {value}, or several named numbers and no {channel}")
    names = [name.encode() for name in template.numbers]

    def parse(line: bytes) -> ParsedLine:
        if any(other.match(line) for other in ignored):
            return (GaugeNote("notices", "a line that `ignore` describes"),)
        if not (match := template.match(line)):
            return ()
        channels = names if several else [channel_number(match["channel"]) if has_channel else b""]
        unit = match["unit"] if has_unit else b""
        return [GaugeValue(*pair, unit) for pair in zip(channels, template.digits(match), strict=True)]

    return GaugeFormat(
        parse=parse,
        has_channels=several or has_channel,
        marked_start=False,
        fixed_decimals=False,
        units=PLAIN_UNITS if has_unit else (),
    )
