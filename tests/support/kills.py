"""Killing the daemon at random moments under load: a few times in the tests, 200 times in the soak."""

import contextlib
import itertools
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from lineside.journal.reader import Journal
from lineside.reports.replay.driver import as_it_ran
from tests.support.rig import until

CONFIG = """
sources.tool = {{ kind = "open-protocol", host = "127.0.0.1", port = {tool} }}
sources.depth = {{ kind = "gauge", format = "mitutoyo", port = "depth" }}
sources.bore = {{ kind = "gauge", format = "mitutoyo", port = "bore" }}
plcs.line = {{ kind = "modbus", host = "127.0.0.1", port = {plc}, address = 0, poll_s = 0.005 }}

[stations.bolts]
plc = "line"
plans.wheel = {{ bolts = [{{ program = 1, count = 2 }}], readings = {{ depth = 1 }} }}
checks = [
    {{ kind = "tightening", source = "tool", model = "shipped:tightening.onnx" }},
    {{ kind = "limits", source = "depth", high = 12.05 }},
]

[stations.gauging]
checks = [{{ kind = "limits", source = "bore", high = 12.05 }}, {{ kind = "pattern", source = "bore" }}]
"""
VERDICT_S = 0.3  # a reading that was sent to a dead daemon brings none
# After so many parts the line waits for the tool. On a busy machine, its queue of results would otherwise only grow.
PARTS_AHEAD = 3


class Assembly:
    """Takes parts through the station as the PLC's program would, whether or not the box is there."""

    def __init__(self, rig):
        self.tool = rig.sim("controller", "--port", 0, "--count", 0)
        self.plc = rig.sim("plc", "--interlock", "--count", 0)
        self.depth = rig.sim("gauge", "--count", 0, "--link", rig.folder / "depth")
        assert self.depth.address
        self.bad = set()  # the counters of parts with a rejected bolt, or without their second
        self._is_stopping = False

    @contextlib.contextmanager
    def running(self):
        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(self._run)
            try:
                yield
            finally:
                self._is_stopping = True
            work.result()

    def _run(self):
        chance, tightened = random.Random(7), 0
        for counter in itertools.takewhile(lambda _: not self._is_stopping, itertools.count(1)):
            bolts = chance.choice([["tighten", "tighten"]] * 8 + [["tighten", "nok"], ["tighten"]])
            if bolts != ["tighten", "tighten"]:
                self.bad.add(counter)
            self._make_part(counter, bolts)
            tightened += len(bolts)
            if counter % PARTS_AHEAD == 0:
                until(lambda due=tightened: len(self.tool.said("acknowledged")) >= due)

    def _make_part(self, counter, bolts):
        seen = len(self.plc.lines)

        def said(key):
            return any(line.get(key) == counter for line in self.plc.lines[seen:])

        for device in (self.plc, self.tool):
            device.tell(f"part WH-{counter}")
        until(lambda: said("opened") or said("counter"))
        for bolt in bolts:
            self.tool.tell(bolt)
        self.depth.tell("send 12.0")
        deadline = time.monotonic() + VERDICT_S
        until(lambda: said("counter") or time.monotonic() > deadline)

    def passed(self):
        """The counters of the parts that the PLC had an OK for."""
        return {line["counter"] for line in self.plc.lines if line.get("verdict") == "ok"}


def baseline(daemon):
    summary = daemon.status().stations["gauging"].checks[1].programs.get("", {})
    return summary.get("sigma") and not summary["parts_needed"] and (summary["mean"], summary["sigma"])


def survive(rig, kills):
    """Gives counts of what happened."""
    assembly = Assembly(rig)
    gauge = rig.sim("gauge", "--interval", 0.004, "--link", rig.folder / "bore")
    assert gauge.address
    daemon = rig.daemon(CONFIG.format(tool=assembly.tool.port, plc=assembly.plc.port))
    learned = until(lambda: baseline(daemon))
    gauge.tell("send 12.5")
    until(lambda: any(verdict.outcome == "nok" for _, verdict in daemon.rows("reading")))
    red = next(alarm for alarm in daemon.status().stations["gauging"].latched if alarm.finding.outcome == "nok")

    moments = random.Random(5)
    with assembly.running():
        for _ in range(kills):
            daemon.device("tool")
            time.sleep(moments.uniform(0, 0.6))
            daemon.stop(signal.SIGKILL)
            daemon.start()
            assert red in daemon.status().stations["gauging"].latched
            assert baseline(daemon) == learned
        until(assembly.passed)

    acknowledged = set(map(str, assembly.tool.said("acknowledged")))
    until(lambda: acknowledged <= {entry.event.id for entry, _ in daemon.rows("curve")})
    daemon.stop()
    curves = [entry.event for entry, _ in daemon.rows("curve")]
    assert set(Counter(curve.id for curve in curves).values()) == {1}
    assert all(len(curve.torque_nm) and not curve.fault for curve in curves if curve.id in acknowledged)

    parts = [entry.event for entry, _ in daemon.rows("part")]
    assert not assembly.passed() & assembly.bad
    assert assembly.passed() <= {part.counter for part in parts if part.plc == "ok"}
    with Journal(daemon.data) as journal:
        replayed = list(as_it_ran(journal))
    assert [one.verdict.outcome for one in replayed if not one.part] == [one.outcome for _, one in daemon.judged()]
    assert [one.part for one in replayed if one.part] == parts
    # A kill can come between a gauge's alarm and its commit, and then the next start must say so. No other may.
    losses = [entry.event for entry, _ in daemon.rows("journal-loss") if entry.station == "bolts"]
    assert all(loss.lost for loss in losses) and len(losses) <= 1 + kills // 50
    return {
        "acknowledged tightenings": len(acknowledged),
        "parts": len({part.visit for part in parts}),
        "bad parts": len(assembly.bad),
        "parts with an OK": len(assembly.passed()),
        "starts that told of a lost alarm": len(losses),
    }
