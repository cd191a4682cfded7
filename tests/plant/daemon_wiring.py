"""The plant wired to the real daemon: a controller and a PLC on loopback, a gauge and a scanner on pseudo-terminals."""

import asyncio
import contextlib
import os
import signal
import struct
import threading
import tty

import numpy as np
from msgspec.structs import replace

from lineside.core import events
from lineside.core.records import Curve, Reading
from lineside.daemon.control import ControlRequest, ask
from lineside.journal.reader import Journal
from tests.plant.layout import station_table
from tests.plant.wiring import device_tables
from tests.support.rig import PATIENCE_S, until
from tests.support.tool_and_plc import plug_in

READY, VERDICT_COUNTER, VERDICT, VARIANT, COUNTER, NAME = 1, 3, 4, 7, 8, 10  # docs/plc.md
VERDICTS = {None: 0, "ok": 1, "nok": 2, "unjudged": 3}
RAMP = np.linspace(0, 1, 40)


class DaemonWiring:
    can_fail = False  # the tests of the devices pull their cables

    def __init__(self, layout, rig, name):
        self._layout, self.log, self._read_seq = layout, [], 0
        self._stack = contextlib.ExitStack()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._memory, self._tool, self._plc = self._wait_for(plug_in())
        (self._gauge, gauge), (self._scanner, scanner) = self._terminal(), self._terminal()
        self._devices = device_tables(layout, self._tool.port, self._plc.port, gauge, scanner)
        (rig.folder / name).mkdir()
        self.daemon = rig.daemon(self._devices + station_table(layout), f"{name}/line.toml")
        self._until_all_are_up()

    def _wait_for(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE_S)

    def _terminal(self):
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        for end in (ours, theirs):
            self._stack.callback(os.close, end)
        return ours, os.ttyname(theirs)

    def _until_all_are_up(self):
        until(
            lambda: all(device.up for device in self.daemon.status().devices.values()),
            context=self.daemon.log.read_text,
        )

    def close(self):
        self.daemon.stop()
        for device in (self._tool, self._plc):
            self._loop.call_soon_threadsafe(device.unplug)
        self._wait_for(asyncio.sleep(0.01))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._stack.close()

    def send(self, event):
        """Have the device send it, wait until the journal has it, and return its `seq` and the parts' new entries."""
        match event:
            case Curve():
                peak_nm = event.values["torque_nm"]
                self._wait_for(self._tool.tighten(replace(event, torque_nm=peak_nm * RAMP, angle_deg=360 * RAMP)))
            case Reading() | events.Cancelled():
                os.write(self._gauge, self._gauge_line(event).encode() + b"\r")
            case events.PartOpened(counter=None):
                os.write(self._scanner, event.part.encode() + b"\r")
            case events.PartOpened():
                self._wait_for(self._count(event))
            case _:
                ask(self.daemon.data, ControlRequest("tell", "s", event))
        closed = []
        seq = until(lambda: self._read_journal(type(event), closed), context=self.daemon.log.read_text)
        self.log.append((seq, event))
        return seq, closed

    def _gauge_line(self, event):
        number = {name: place for place, name in enumerate(self._layout.gauge_channels, 1)}
        if isinstance(event, events.Cancelled):
            return f"ST100{number[event.channel]:02}000000000099"
        if len(event.values) > 1:
            return ";".join(f"{number[name]} {value:+07.2f} mm" for name, value in event.values.items())
        [(name, value)] = event.values.items()
        return f"DT100{number[name]:02}{value:+012.3f}M"

    async def _count(self, opened):
        self._memory.poke("holding", NAME, struct.unpack(">16H", opened.part.encode().ljust(32, b"\0")))
        self._memory.poke("holding", VARIANT, [int(opened.variant or 0)])
        self._memory.poke("holding", COUNTER, [opened.counter])

    def _read_journal(self, kind, closed):
        found = None
        with Journal(self.daemon.data) as journal:
            for entry, _ in journal.rows(after=self._read_seq):
                self._read_seq = entry.seq
                if isinstance(entry.event, kind):
                    found = entry.seq
                elif isinstance(entry.event, events.PartClosed):
                    closed.append(entry.event)
        return found

    def reload(self, shadow):
        self.daemon.config.write_text(self._devices + station_table(self._layout, shadow))
        ask(self.daemon.data, ControlRequest("reload"))

    def wait(self, duration_s):
        """Stand in for a pause: the time-out is cut short until the part has gone. Gives the parts' new entries."""
        self.daemon.config.write_text(self._devices + station_table(self._layout, part_timeout_s=0.1))
        ask(self.daemon.data, ControlRequest("reload"))
        until(lambda: self._station().part is None, context=self.daemon.log.read_text)
        self.reload(shadow=False)
        closed = []
        self._read_journal(events.PartTimeout, closed)
        return closed

    def restart(self):
        self.daemon.stop(signal.SIGKILL)
        self.daemon.start()
        self._until_all_are_up()

    def _station(self):
        return self.daemon.status().stations["s"]

    def about_the_part_here(self, decision):
        part = self._station().part
        return replace(decision, part=part.name, visit=part.visit) if part else None

    def is_green(self):
        return self._station().lamp.green

    def plc_releases(self, counter):
        """Whether the registers release the part, once they have caught up with the station."""
        part = self._station().part
        if not (part and part.counter == counter):
            return False
        wanted = [1, counter, VERDICTS[part.plc]]

        def registers():
            block = self._memory.peek("holding", 0, 6)
            return [block[READY], block[VERDICT_COUNTER], block[VERDICT]]

        until(lambda: registers() == wanted, context=lambda: (registers(), wanted))
        return registers() == [1, counter, VERDICTS["ok"]]
