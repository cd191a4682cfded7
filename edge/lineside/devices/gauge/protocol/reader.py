"""A gauge's lines as readings. A value counts only on its own channel, and in the unit of the channel's limits."""

import math
from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec import Struct

from lineside.core.events import Cancelled
from lineside.core.records import Reading
from lineside.devices.channel_units import INCH, MM, is_same_unit, wrong_unit
from lineside.devices.gauge.protocol.formats import (
    CancelRequest,
    ChannelOff,
    GaugeFailure,
    GaugeFormat,
    GaugeNote,
    GaugeValue,
)
from lineside.devices.serial_line.protocol.lines import MAX_LINE, quoted

Decimals = int | Literal["any"] | None

# Hand gauges show up to four decimals in mm, and four or more in inch. So only four leaves the unit open.
_MOST_DECIMALS_IN_MM = _FEWEST_DECIMALS_IN_INCH = 4


class GaugeChannel(Struct, frozen=True):
    """What the configuration says of one channel."""

    name: str
    unit: str = ""
    decimals: Decimals = None

    def units(self, form: GaugeFormat) -> tuple[str, ...]:
        """Return the units in which its values count."""
        return (self.unit,) if self.unit else form.units


class GaugeDecoder:
    """Turns lines into readings, and remembers each channel's unit and decimals so that a change is noticed.

    `channels` is by the gauge's own numbers. Under None is a lone gauge, which keeps to the first number heard. `notes`
    gathers what is to be counted, and `learned` what is to be added to `memo`. The caller empties both.
    """

    def __init__(
        self, form: GaugeFormat, channels: Mapping[bytes | None, GaugeChannel], program: str, memo: Mapping[str, bytes]
    ) -> None:
        self._form, self._channels, self._program, self._memo = form, channels, program, dict(memo)
        # The channel's name and unit, for each channel number, unit and count of decimals that has been admitted.
        self._admitted: dict[tuple[bytes, bytes, int], tuple[str, str]] = {}
        self.notes: list[GaugeNote] = []
        self.learned: dict[str, bytes] = {}

    def is_measurement(self, line: bytes) -> bool:
        return any(isinstance(said, GaugeValue) for said in self._form.parse(line))

    def decode(self, line: bytes) -> Reading | Cancelled | None:
        """Return the line's reading, with `fault` if it is no measurement, or the cancellation that it is.

        Return None for a line that stands for no part of ours.
        """
        everything = self._form.parse(line) if len(line) <= MAX_LINE else ()
        if not everything:
            return Reading(program=self._program, fault=self._note("garbage", f"unreadable line {quoted(line)}"))
        values: dict[str, float | str] = {}
        units, fault = {}, ""
        for said in everything:
            if isinstance(said, GaugeValue):
                shape = said.channel, said.unit, len(said.digits.partition(b".")[2])
                trouble = "" if shape in self._admitted else self._admit(*shape)
                if admitted := self._admitted.get(shape):
                    name, unit = admitted
                    values[name] = float(said.digits)
                    if unit:
                        units[name] = unit
            elif isinstance(said, GaugeNote):
                self.notes.append(said)
                continue
            elif isinstance(said, CancelRequest):
                return self._cancel(said.channel)
            else:
                trouble = self._trouble(said, alone=all(isinstance(other, ChannelOff) for other in everything))
            if trouble:
                fault = trouble
                if said.channel is not None and (channel := self._channels.get(said.channel)):
                    values[channel.name] = math.nan  # so that only this channel's next reading clears it
        return Reading(program=self._program, values=values, units=units, fault=fault) if values or fault else None

    def _cancel(self, number: bytes) -> Cancelled | None:
        """Return the cancellation for this channel number, or None if the channel is not ours."""
        is_the_lone_gauge = None in self._channels and self._memo.get("channel") == number
        if not (channel := self._channels.get(None if is_the_lone_gauge else number)):
            self._unlisted(number)
            return None
        self._note("cancelled", f"{channel.name}: the operator cancelled a reading")
        return Cancelled(channel=channel.name)

    def _trouble(self, said: GaugeFailure | ChannelOff, alone: bool) -> str:
        """Return the fault that an error or a switched-off channel gives the reading, or "" if it is not ours.

        `alone` says that the line holds nothing but switched-off channels.
        """
        lone = None in self._channels
        if isinstance(said, ChannelOff):
            is_the_lone_gauge = alone or self._memo.get("channel") == said.channel
            ours = is_the_lone_gauge if lone else said.channel in self._channels
            return self._note("errors", f"channel {said.channel.decode()} is switched off") if ours else ""
        if said.channel is None or lone:
            return self._note(said.what, said.reason)
        if channel := self._channels.get(said.channel):
            return self._note(said.what, f"{channel.name}: {said.reason}")
        return self._unlisted(said.channel)

    def _admit(self, number: bytes, unit: bytes, decimals: int) -> str:
        """Admit values with this channel number, unit and decimals from now on, or return the fault that bars them.

        A channel that is not ours is left out, with no fault.
        """
        if channel := self._channels.get(None):
            first = self._memo.get("channel", number)
            if number != first:
                advice = "name the port's channels in a `channels` table"
                return self._note("other_channels", f"channel {number.decode()} is not {first.decode()}: {advice}")
        elif not (channel := self._channels.get(number)):
            return self._unlisted(number)
        key, sent = f"unit {number.decode()}", unit.decode(errors="backslashreplace")
        earlier = msgspec.json.decode(self._memo[key], type=tuple[str, int]) if key in self._memo else None
        if earlier and self._against_settings(channel, *earlier):  # it was admitted under other settings
            earlier = None
        fault = self._against_settings(channel, sent, decimals)
        if earlier and not fault:
            fault = self._against_earlier(channel, sent, decimals, *earlier)
        if fault:
            return self._note("unit_changes", fault)
        facts = {key: msgspec.json.encode((sent, decimals))} | ({"channel": number} if None in self._channels else {})
        self.learned |= {name: fact for name, fact in facts.items() if self._memo.get(name) != fact}
        self._memo |= facts
        self._admitted[number, unit, decimals] = channel.name, channel.unit or sent
        return ""

    def _against_settings(self, channel: GaugeChannel, unit: str, decimals: int) -> str:
        """Return why a value of this form is not in the unit that the configuration means, or ""."""
        if fault := wrong_unit(channel.name, unit, channel.units(self._form)):
            return f"{fault}: switch the gauge over, or set `unit`"
        if channel.decimals not in (None, "any", decimals):
            return _other_decimals(channel, decimals, channel.decimals)
        if not self._decimals_tell_unit(channel, unit):
            return ""
        meant = channel.units(self._form)[0]
        if is_same_unit(meant, MM) and decimals > _MOST_DECIMALS_IN_MM:
            likely = INCH
        elif is_same_unit(meant, INCH) and decimals < _FEWEST_DECIMALS_IN_INCH:
            likely = MM
        else:
            return ""
        return (
            f"{channel.name} came with {decimals} decimals, as in {likely} and not in {meant}:"
            " switch the gauge over, or set `unit` or `decimals`"
        )

    def _against_earlier(
        self, channel: GaugeChannel, unit: str, decimals: int, had_unit: str, had_decimals: int
    ) -> str:
        """Return how a value differs from the channel's earlier ones, in what the configuration leaves open."""
        if not channel.unit and not is_same_unit(unit, had_unit):
            change = f"{channel.name} came in {unit or 'no unit'}, not {had_unit or 'without one'}"
            return f"{change}: switch the gauge back, or set `unit`"
        if self._decimals_tell_unit(channel, unit) and decimals != had_decimals:
            return _other_decimals(channel, decimals, had_decimals)
        return ""

    def _decimals_tell_unit(self, channel: GaugeChannel, unit: str) -> bool:
        """Whether the count of decimals is the only sign of the unit."""
        return self._form.fixed_decimals and not unit and channel.decimals is None

    def _unlisted(self, number: bytes) -> str:
        """Count a line from a channel that is not ours, and return "", as it is no fault."""
        self._note("other_channels", f"channel {number.decode()} is not in `channels`, and is left out")
        return ""

    def _note(self, what: str, detail: str) -> str:
        """Add a note to be counted, and return its detail for use as a fault."""
        self.notes.append(GaugeNote(what, detail))
        return detail


def _other_decimals(channel: GaugeChannel, decimals: int, wanted: Decimals) -> str:
    change = f"{channel.name} came with {decimals} decimals, not {wanted}, as after a change of unit"
    return f"{change}: switch the gauge back, or set `decimals`"
