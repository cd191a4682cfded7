"""Polls a resting device straight from the loop's callbacks, which takes a third less CPU time than a task does.

It only notices that something is different. The device's task then polls for itself, and deals with whatever it is.
"""

import asyncio
import time

from lineside.devices.modbus.bus import Awaited, Bus
from lineside.devices.modbus.connection import Connection
from lineside.devices.modbus.pace import next_tick
from lineside.devices.modbus.protocol.framing import Request

LONGEST_S = 2.0  # then the task has its turn anyway


class Lookout:
    """Repeats one request until its reply differs from the usual one. Use each once: await `ended`, then `end` it."""

    def __init__(self, bus: Bus, settings: Connection, request: Request, usual_reply: bytes, period_s: float) -> None:
        self._bus, self._settings, self._request = bus, settings, request
        self._usual_reply, self._period_s = usual_reply, period_s
        self._loop, self._until = asyncio.get_running_loop(), time.monotonic() + LONGEST_S
        self._timer = self._loop.call_at(next_tick(period_s), self._poll)
        self.ended: asyncio.Future[None] = self._loop.create_future()

    def end(self) -> None:
        self._timer.cancel()
        if not self.ended.done():
            self.ended.set_result(None)

    def _poll(self) -> None:
        if time.monotonic() < self._until and self._bus.glance(self._settings, self._request, self._replied):
            self._timer = self._loop.call_at(next_tick(self._period_s), self._poll)
        else:
            self.end()

    def _replied(self, reply: Awaited) -> None:
        if reply != self._usual_reply:
            self.end()
