"""Times a curve's last byte to the lamp's byte from outside: `python -m tests.benchmarks.curve_latency [LINESIDE]`.

This version runs `tightening`, `joint-drift` and a plan of two bolts. LINESIDE, the command of another installation,
runs only `tightening`. Each has its own shipped model and its journal on. A part's first bolt is good and its second
faulty, so each changes the red lamp. The daemons and scikit-learn's 159-tree forest take turns, with pauses between.
"""

import contextlib
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
import tty
from collections import defaultdict
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from sklearn.ensemble import RandomForestClassifier

from lineside.checks.joint_drift.check import BASELINE_CURVES
from lineside.devices.open_protocol.protocol.codes import Mid
from lineside.devices.open_protocol.protocol.framing import Framer, Message
from lineside.synthetic.bolts import FAULTS, bolt
from tests.support import controller_messages as sim
from tests.support.rig import LINESIDE

CURVES, PAUSE_S = 600, 0.01
RED_ON, RED_OFF = b"\x11", b"\x21"
WAYS = ("one message at a time", "all three in one write")
LINE = """
sources.tool = {{ kind = "open-protocol", host = "127.0.0.1", port = {port} }}
lights.tower = {{ kind = "usb-tower", port = "{light}" }}
[stations.bench]
light = "tower"
latch = false
"""
TIGHTENING = '{ kind = "tightening", source = "tool", model = "shipped:tightening.onnx" }'
PLAIN_STATION = f"checks = [{TIGHTENING}]"
FULL_STATION = f"""
checks = [{TIGHTENING}, {{ kind = "joint-drift", source = "tool" }}]
plans.wheel.bolts = [{{ program = 1, count = 2 }}]
"""


class TimedLine:
    """A daemon with its controller and its light. Both are played in this thread, so that one clock times them."""

    def __init__(self, connection, light):
        self.socket, self.light, self.framer = connection, light, Framer()
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(30)
        self.serve({Mid.ASK_OLD_RESULT})

    def serve(self, awaited, count=1):
        """Answers the daemon until it has sent so many of these messages."""
        while count > 0:
            data = self.socket.recv(4096)
            assert data, "the daemon hung up"
            for message in self.framer.feed(data):
                count -= message.mid in awaited
                if message.mid not in (Mid.RESULT_ACK, Mid.ACCEPTED):
                    answer = {
                        Mid.START: sim.started(6),
                        Mid.KEEP_ALIVE: message,
                        Mid.ASK_OLD_RESULT: Message(Mid.REFUSED, data=b"006415"),
                    }.get(message.mid, Message(Mid.ACCEPTED, data=b"%04d" % message.mid))
                    self.socket.sendall(sim.on_the_wire(answer))

    def drain_light(self):
        while select.select([self.light], [], [], 0)[0]:
            os.read(self.light, 4096)

    def play(self, writes):
        self.socket.sendall(b"".join(writes))
        self.serve({Mid.RESULT_ACK, Mid.ACCEPTED}, len(writes))
        self.drain_light()

    def time(self, writes, expect, at_once):
        """Seconds until the expected byte, or None if the model saw the bolt otherwise."""
        earlier = [] if at_once else writes[:-1]
        for data in earlier:
            self.play([data])
        last = b"".join(writes[len(earlier) :])
        time.sleep(PAUSE_S)
        self.drain_light()
        took_s, start_s = None, time.perf_counter()
        self.socket.sendall(last)
        while took_s is None and select.select([self.light], [], [], 0.05)[0]:
            if expect in os.read(self.light, 4096):
                took_s = time.perf_counter() - start_s
        self.serve({Mid.RESULT_ACK, Mid.ACCEPTED}, len(writes) - len(earlier))
        return took_s


@contextlib.contextmanager
def running(command, station, folder):
    light, daemons_end = os.openpty()
    tty.setraw(daemons_end)
    with socket.create_server(("127.0.0.1", 0)) as server:
        config = Path(folder, "line.toml")
        config.write_text(LINE.format(port=server.getsockname()[1], light=os.ttyname(daemons_end)) + station)
        server.settimeout(30)
        with subprocess.Popen([*command, "run", config], stderr=subprocess.DEVNULL) as daemon:
            try:
                yield TimedLine(server.accept()[0], light)
            finally:
                daemon.terminate()


def messages(number, curve):
    """A bolt's result and two traces, as they go on the wire. Two bolts make a part."""
    named = replace(curve, part=f"WH-{number // 2:06}", program="1")
    tightening = sim.StoredTightening(number + 1, time.strftime("%Y-%m-%d:%H:%M:%S"), named)
    parts = [sim.result(tightening, 6), sim.trace(tightening, "angle"), sim.trace(tightening, "torque")]
    return [sim.on_the_wire(message) for message in parts]


def last_degrees(curve):
    """The published method's features: the torque over the last 22 degrees."""
    angle, torque = (axis[: curve.torque_nm.argmax() + 1] for axis in (curve.angle_deg, curve.torque_nm))
    return np.interp(angle[-1] - np.arange(22), angle, torque)


def measure(daemons):
    """Seconds for each bolt, by daemon, way and whether it is faulty, and the forest's for each."""
    rng = np.random.default_rng()
    curves = [bolt(rng, FAULTS[n // 4 % len(FAULTS)] if n % 2 else None) for n in range(CURVES)]
    rows = np.array([last_degrees(curve) for curve in curves])
    forest = RandomForestClassifier(159, random_state=0).fit(rows, np.arange(CURVES) % 2)
    times, forest_times = defaultdict(list), []
    with contextlib.ExitStack() as stack:
        lines = {
            name: stack.enter_context(running(*daemon, stack.enter_context(tempfile.TemporaryDirectory())))
            for name, daemon in daemons.items()
        }
        baseline_bolts = 2 * BASELINE_CURVES
        for number in range(baseline_bolts):
            writes = messages(number, bolt(rng, None))
            for line in lines.values():
                line.play(writes)
        for n, curve in enumerate(curves):
            at_once, is_faulty, writes = n // 2 % 2, n % 2, messages(baseline_bolts + n, curve)
            for name, line in lines.items():
                start_s = time.perf_counter()
                forest.predict_proba(rows[n : n + 1])  # before each daemon, so that their caches are as cold
                forest_times.append(time.perf_counter() - start_s)
                if took_s := line.time(writes, RED_ON if is_faulty else RED_OFF, at_once):
                    times[name, WAYS[at_once], is_faulty].append(took_s)
    print(f"{CURVES} simulated bolts of about {np.median([len(curve.torque_nm) for curve in curves]):.0f} samples")
    return times, forest_times


def report(daemons):
    """The first daemon is compared with each of the others."""
    times, forest_times = measure(daemons)
    print(f"  the forest alone: median {np.median(forest_times) * 1e6:.0f} us")
    for way in WAYS:
        medians_us = {}
        for name in daemons:
            good, faulty = (1e6 * np.array(times[name, way, is_faulty]) for is_faulty in (0, 1))
            assert min(len(good), len(faulty)) > 0.2 * CURVES, f"{name}: too few bolts changed the lamp"
            medians_us[name], p99 = np.percentile([*good, *faulty], [50, 99])
            print(
                f"  {way}, {name}: median {medians_us[name]:.0f} us (good {np.median(good):.0f},"
                f" faulty {np.median(faulty):.0f}), 99th percentile {p99:.0f} us"
            )
        first, *others = medians_us
        for other in others:
            print(f"  {way}: {medians_us[first] / medians_us[other]:.2f} times the time of {other} (goal: at most 1)")


def main(other_lineside=None):
    daemons = {"this version": (LINESIDE, FULL_STATION)}
    if other_lineside:
        daemons["the other version"] = ([other_lineside], PLAIN_STATION)
    report(daemons)


if __name__ == "__main__":
    main(*sys.argv[1:])
