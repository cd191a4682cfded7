"""A line for the page's tests: the real daemon, with devices that the tests drive from their own process.

op10  "Wheel hub"  a PLC, four bolts and a bore
op20  "Grinder"    a lone gauge, with the drawing's limits, warning limits and a pattern check
"""

import asyncio
import os
import struct
import threading
import time
import tty
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
from msgspec.structs import replace

from lineside.core.events import Ack, BypassEnded, PartOpened
from lineside.core.records import Outcome, Reading
from lineside.daemon.control import ControlRequest, ask
from lineside.synthetic import bolts
from tests.support.journals import writing
from tests.support.pages import address
from tests.support.rig import PATIENCE_S, until
from tests.support.tool_and_plc import plug_in

BYPASS, VERDICT, COUNTER, NAME = 2, 4, 8, 10  # the PLC's registers, as in docs/plc.md

CONFIG = """
box = "cell-7"
[web]
port = {web_port}
{web}
[shifts]
early = "06:00-14:00"
late = "14:00-22:00"
night = "22:00-06:00"

[sources]
nutrunner = {{ kind = "open-protocol", host = "127.0.0.1", port = {tool_port} }}
bore = {{ kind = "gauge", format = "mitutoyo", port = "bore", unit = "mm", max_lines_per_s = 100000 }}
shaft = {{ kind = "gauge", format = "mitutoyo", port = "shaft", unit = "mm", max_lines_per_s = 100000 }}
[plcs]
line = {{ kind = "modbus", host = "127.0.0.1", port = {plc_port}, address = 0, poll_s = 0.05 }}

[stations.op10]
title = "Wheel hub"
plc = "line"
part_timeout_s = 3600
idle_after_s = 3600
plans.hub = {{ bolts = [{{ program = 1, count = 4 }}], readings = {{ bore = 1 }} }}
checks = [
    {{ kind = "tightening", source = "nutrunner", model = "shipped:tightening.onnx", false_alarm_every = 100000 }},
    {{ kind = "limits", source = "nutrunner", low = 42, high = 48 }},
    {{ kind = "limits", source = "bore", low = 11.95, high = 12.05 }},
]

[stations.op20]
title = "Grinder"
idle_after_s = 3600
checks = [
    {{ kind = "limits", source = "shaft", low = 124.99, high = 125.01 }},
    {{ kind = "limits", source = "shaft", low = 124.993, high = 125.007, severity = "warn" }},
    {{ kind = "pattern", source = "shaft", mean = 125.0, sigma = 0.001 }},
]
"""


def zone_where_it_is_morning():
    """A time zone that is never UTC, in which it is now about 10:00, so that no test runs over midnight or a shift."""
    now = datetime.now(UTC)
    hours = (10 - now.hour + 12) % 24 - 12
    return timezone(timedelta(hours=hours, minutes=-15 if hours else 45))


class Gauge:
    """A pseudo-terminal behind a link, as udev makes one."""

    def __init__(self, link):
        self._link = link
        self.plug()

    def plug(self):
        self._ends = os.openpty()
        tty.setraw(self._ends[1])
        self._link.symlink_to(os.ttyname(self._ends[1]))

    def unplug(self):
        self._link.unlink(missing_ok=True)
        for end in self._ends:
            os.close(end)
        self._ends = ()

    def send(self, *values):
        for value in values:
            os.write(self._ends[0], b"01A+%08.4f\r" % value)


class PageLine:
    def __init__(self, rig, web="", past=None):
        """`past` is given this line and a journal to write to, before the daemon starts."""
        self.zone, self.rng, self._counter = zone_where_it_is_morning(), np.random.default_rng(7), 0
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._memory, self.tool, self._plc = self.wait_for(plug_in())
        self.bore, self.shaft = Gauge(rig.folder / "bore"), Gauge(rig.folder / "shaft")
        self._ports = {"tool_port": self.tool.port, "plc_port": self._plc.port, "web": web}
        config = CONFIG.format(web_port=0, **self._ports)
        if past:
            with writing(rig.folder, config, step_s=2, start_s=self.local_s(days=-2)) as journal:
                with journal.one_commit():
                    past(self, journal)
                journal.checkpoint("stop")
        minutes = int(self.zone.utcoffset(None).total_seconds() // 60)
        posix_zone = f"PLANT{'-' if minutes > 0 else '+'}{abs(minutes) // 60}:{abs(minutes) % 60:02}"
        self.environment = os.environ | {"TZ": posix_zone}
        self.daemon = rig.daemon(config, env=self.environment)
        self.address = address(self.daemon)
        self.until_all_are_up()

    def wait_for(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE_S)

    def unplug_tool(self):
        self._loop.call_soon_threadsafe(self.tool.unplug)

    def close(self):
        for device in (self.tool, self._plc):
            self._loop.call_soon_threadsafe(device.unplug)
        self.wait_for(asyncio.sleep(0.01))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self.bore.unplug()
        self.shaft.unplug()

    def until_all_are_up(self):
        until(lambda: all(one.up for one in self.daemon.status().devices.values()), context=self.daemon.log.read_text)

    def keep_address(self):
        """Writes the port that the daemon has taken into the configuration."""
        port = self.address.rstrip("/").rpartition(":")[2]
        self.daemon.config.write_text(CONFIG.format(web_port=port, **self._ports))

    def reload(self, by):
        ask(self.daemon.data, ControlRequest("reload", by=by))

    def start_again(self):
        """Starts a daemon that has ended, at the same address."""
        self.keep_address()
        self.daemon.start(env=self.environment)
        self.until_all_are_up()

    def local_s(self, days=0, hour=0, minute=0):
        """The Unix time of a time on the plant's wall clock, so many days from today."""
        midnight = datetime.now(self.zone).replace(hour=0, minute=0, second=0, microsecond=0)
        return (midnight + timedelta(days=days, hours=hour, minutes=minute)).timestamp()

    def clock(self, time_s, form="%Y-%m-%d %H:%M:%S"):
        return datetime.fromtimestamp(time_s, self.zone).strftime(form)

    def station(self, name):
        return self.daemon.status().stations[name]

    def tell(self, station, command):
        return ask(self.daemon.data, ControlRequest("tell", station, command)).message

    def acknowledge_all(self):
        self.tell("", Ack(by="the test"))

    def settle(self):
        """Ends whatever an earlier test has left standing."""
        if self.station("op10").bypass:
            self.tell("op10", BypassEnded(by="the test"))
        if (part := self.station("op10").part) and (part.held_for or part.challenge or not part.complete):
            self.build(self.new_serial())
        while self.station("op20").drifts:
            self.measure("shaft", *self.rng.normal(125, 0.001, 20))
        self.acknowledge_all()

    def new_serial(self):
        return f"WH-27B-{self._counter + 1:06}"

    def told(self, kind, after):
        """The events of one kind that the journal has after this number."""
        return [entry.event for entry, _ in self.daemon.rows(kind) if entry.seq > after]

    def register(self, offset):
        return self._memory.peek("holding", offset, 1)[0]

    def bring(self, serial):
        """The PLC announces a part."""
        self._counter += 1

        async def count():
            self._memory.poke("holding", NAME, struct.unpack(">16H", serial.encode().ljust(32, b"\0")))
            self._memory.poke("holding", COUNTER, [self._counter])

        self.wait_for(count())
        until(lambda: (part := self.station("op10").part) and part.counter == self._counter)

    def bolt(self, fault=None, controller=Outcome.OK):
        return replace(bolts.bolt(self.rng, fault), program="1", controller=controller)

    def tighten(self, fault=None, controller=Outcome.OK):
        self._judged("nutrunner", 1, lambda: self.wait_for(self.tool.tighten(self.bolt(fault, controller))))

    def loosen(self):
        curve = replace(bolts.loosening(self.rng), program="1", controller=Outcome.OK)
        self._judged("nutrunner", 1, lambda: self.wait_for(self.tool.tighten(curve)))

    def measure(self, gauge, *values):
        self._judged(gauge, len(values), lambda: getattr(self, gauge).send(*values))

    def build(self, serial, *faults):
        """A whole part. `faults` are those of its first bolts."""
        self.bring(serial)
        for fault in [*faults, None, None, None, None][:4]:
            self.tighten(fault)
        self.measure("bore", 12.0)

    def _judged(self, source, count, send):
        def so_far(status):
            return sum(status.outcomes[source].values())

        wanted = so_far(self.daemon.status()) + count
        send()
        until(lambda: so_far(now := self.daemon.status()) >= wanted and now.journal.stored_seq == now.seq)

    def write_part(self, journal, serial, time_s, fault=None, bore=12.0):
        """Writes a whole part of the past. A `fault` is its third bolt's."""
        assert time_s < time.time()
        journal.time_s = time_s
        journal.tell("op10", PartOpened(part=serial, counter=1000 + journal.seq))
        for place in range(4):
            journal.tell("op10", replace(self.bolt(fault if place == 2 else None), source="nutrunner"))
        journal.tell("op10", Reading(source="bore", values={"value": bore}, units={"value": "mm"}))
