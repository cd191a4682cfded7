"""A Waveshare Modbus RTU Relay: a coil board with the further commands of Waveshare's wiki, all on function 05."""

import asyncio
from typing import Any

import click
from click.core import ParameterSource
from pymodbus.constants import ExcCodes

from lineside.simulators import console
from lineside.simulators.modbus.coils import RELAYS, CoilBoard, CoilsSimulator
from lineside.simulators.modbus.memory import COIL_OFF, COIL_ON, READ_FUNCTIONS, WRITE_SINGLE_COIL, ExceptionResponse
from lineside.simulators.modbus.server import server_options

ALL_RELAYS = 0x00FF  # an address
TOGGLE = 0x5500  # a value
# These plus a relay's number are addresses, and the value is how long the relay stays so.
TIMED_ON, TIMED_OFF = 0x0200, 0x0400
STEP_S, MAX_STEPS = 0.1, 0x7FFF


class WaveshareBoard(CoilBoard):
    """A board that ends a timed command by itself."""

    def __init__(self, say: console.Say = console.say, relays: int = RELAYS) -> None:
        super().__init__(say, relays)
        self._timers: dict[int, asyncio.TimerHandle] = {}  # by relay

    def answer(self, request: bytes) -> bytes:
        """Answer as a board with over eight relays does: against the standard, the highest relays' byte first."""
        response = super().answer(request)
        if READ_FUNCTIONS.get(response[0]) == "coil":
            function_and_length, coil_bytes = response[:2], response[2:]
            return function_and_length + coil_bytes[::-1]
        return response

    def write(self, function: int, address: int, value: int, data: bytes) -> None:
        if function != WRITE_SINGLE_COIL:
            super().write(function, address, value, data)
        elif address - TIMED_ON in range(self.size):
            self._pulse(address - TIMED_ON, True, value)
        elif address - TIMED_OFF in range(self.size):
            self._pulse(address - TIMED_OFF, False, value)
        elif value in (COIL_ON, COIL_OFF, TOGGLE):
            for relay in range(self.size) if address == ALL_RELAYS else [address]:
                (was_on,) = self.peek("coil", relay, 1)
                self._switch(relay, not was_on if value == TOGGLE else value == COIL_ON)
        else:
            raise ExceptionResponse(ExcCodes.ILLEGAL_VALUE)

    def _pulse(self, relay: int, on: bool, steps: int) -> None:
        if not 0 < steps <= MAX_STEPS:
            raise ExceptionResponse(ExcCodes.ILLEGAL_VALUE)
        self._switch(relay, on)
        self._timers[relay] = asyncio.get_running_loop().call_later(steps * STEP_S, self._switch, relay, not on)

    def _switch(self, relay: int, on: bool) -> None:
        """Set a relay, which ends a timed command that is running on it."""
        if timer := self._timers.pop(relay, None):
            timer.cancel()
        self.poke("coil", relay, [int(on)])


class WaveshareSimulator(CoilsSimulator):
    board_type = WaveshareBoard


@click.command("waveshare-relay")
@server_options
@click.option("--relays", type=click.IntRange(4, 32), default=RELAYS, show_default=True)
def command(port: int, serial: bool, **given: Any) -> None:
    """A Waveshare relay board with a stack light: red 0, yellow 1, green 2, buzzer 3. Prints what it shows.

    It is on a pseudo-terminal, unless --port puts it behind a Modbus TCP gateway.
    """
    port_is_given = click.get_current_context().get_parameter_source("port") is not ParameterSource.DEFAULT
    light = WaveshareSimulator(port=port, serial=serial or not port_is_given, **given)
    console.run(light.run(), light.server.commands())
