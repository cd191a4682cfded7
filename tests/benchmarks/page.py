"""The page with a million parts in the journal: `python -m tests.benchmarks.page [PARTS [FOLDER]]`.

The journal is that of the `search` benchmark, and a FOLDER keeps it for the next run. The real daemon carries on with a
copy of it, and first judges 500 bolts from the simulator, since few of the old ones have samples.
"""

import http.client
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from tests.benchmarks import search
from tests.benchmarks.box import lamp_times_us, terminal
from tests.support.journals import START_S
from tests.support.pages import address, fetch, view
from tests.support.processes import cpu_s, memory_mb
from tests.support.rig import Rig

GOAL_S, CURVES, ROUNDS = 0.5, 500, 3

# No name is that of the journal's station or of its devices, or the daemon would carry on with its last part.
CONFIG = """
web.port = 0
shifts = {{ early = "06:00-14:00", late = "14:00-22:00", night = "22:00-06:00" }}
sources.nutrunner = {{ kind = "open-protocol", host = "127.0.0.1", port = {port} }}
sources.shaft = {{ kind = "gauge", format = "mitutoyo", port = "shaft" }}
lights.tower = {{ kind = "usb-tower", port = "tower" }}
stations.op20.checks = [{{ kind = "tightening", source = "nutrunner", model = "shipped:tightening.onnx" }}]
[stations.op30]
light = "tower"
latch = false
checks = [
    {{ kind = "limits", source = "shaft", low = 11.95, high = 12.02 }},
    {{ kind = "pattern", source = "shaft", mean = 12.0, sigma = 0.005 }},
]
"""


def requests(parts):
    """By what the goals call them, and then by name."""
    middle, serial = date.fromtimestamp(START_S + parts * search.TAKT_S / 2), search.serial(parts // 2)
    month = f"since={middle}&until={date.fromordinal(middle.toordinal() + 30)}"
    return {
        "a search": {
            "a serial number's last digits": f"find?text={serial[-5:]}",
            "a start that all have": "find?text=wh-27",
            "all about one part": f"part?serial={serial.lower()}",
            "its printable record": f"report/part?serial={serial}",
        },
        "a filter": {
            "the menus": "menus",
            "all parts": "parts",
            "NOK parts of a month": f"parts?outcome=nok&station=op10&{month}",
            "parts of all night shifts": "parts?shift=night",
            "NOK records at a position, by night": "records?outcome=nok&position=3&shift=night",
            "records with a label": "records?label=cross-thread",
            "alarms of a program": "alarms?program=7",
            "trends of a program's four positions": "trends?program=7&of=tool&channel=peak_torque_nm",
            "trends from all over the journal": "trends?of=tool&channel=peak_torque_nm&spread=yes",
            "each check's rates": "rates",
        },
        "an overlay": {f"{CURVES} curves": "overlay"},
        "a shift report": {"a night of 960 parts": f"report/shift?day={middle}&shift=night&station=op10"},
    }


def answer_times(daemon, parts):
    assert len(view(daemon, "overlay")["curves"]) == CURVES
    for kind, paths in requests(parts).items():
        for name, path in paths.items():
            times_s = [time_answer(daemon, path) for _ in range(5)]
            wall_ms, cpu_ms = 1000 * np.median(times_s, axis=0)
            verdict = "" if wall_ms < 1000 * GOAL_S else f"  over the goal of {GOAL_S} s"
            first = f"the first {1000 * times_s[0][0]:5.0f}"
            print(f"{kind:<16}{name:<40}{wall_ms:5.0f} ms, {cpu_ms:4.0f} of CPU, {first}{verdict}", flush=True)


def time_answer(daemon, path):
    """Seconds by the clock, and those that the daemon spent on the processor."""
    started_s, cpu_before_s = time.perf_counter(), cpu_s(daemon.process.pid)
    status, text = fetch(daemon, f"/api/{path}")
    assert status == 200, text
    return time.perf_counter() - started_s, cpu_s(daemon.process.pid) - cpu_before_s


def ask_without_a_pause(url, paths):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port)
    until_s = time.monotonic() + 60
    while time.monotonic() < until_s:
        for path in paths:
            connection.request("GET", f"/api/{path}")
            connection.getresponse().read()


def lamp_times(daemon, parts, gauge, light):
    kinds = {"nothing": {}, **requests(parts)}
    times = {kind: [] for kind in kinds}
    for _ in range(ROUNDS):
        for kind, paths in kinds.items():
            command = [sys.executable, "-m", __spec__.name, "--ask", address(daemon), *paths.values()]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as asking:
                asking.stdout.readline()
                times[kind] += lamp_times_us(gauge, light)
                asking.terminate()
    alone = np.median(times["nothing"])
    for kind, own in times.items():
        median, slowest = np.percentile(own, [50, 99])
        print(
            f"reading to lamp beside {kind:<16}{median:5.0f} us, {median / alone:.2f}x (goal 1.5); 99 %: {slowest:.0f}"
        )


def main(parts="1000000", kept_in=None):
    parts = int(parts)
    with tempfile.TemporaryDirectory() as scratch, Rig(Path(scratch)) as rig:
        made = Path(kept_in or scratch) / str(parts)
        if not made.exists():
            made.mkdir(parents=True)
            search.make(made, parts)
        shutil.copytree(made / "data", rig.folder / "data")
        gauge, light = terminal(rig.folder / "shaft"), terminal(rig.folder / "tower")
        controller = rig.sim("controller", "--port", 0, "--count", CURVES, "--interval", 0, "--fault-rate", 0.02)
        daemon = rig.daemon(CONFIG.format(port=controller.port))
        while len(controller.said("acknowledged")) < CURVES:
            assert daemon.process.poll() is None
            time.sleep(0.2)
        daemon.command("ack")
        answer_times(daemon, parts)
        lamp_times(daemon, parts, gauge, light)
        pid = daemon.process.pid
        print(f"the daemon takes {memory_mb(pid):.0f} MB, and took {memory_mb(pid, 'VmHWM'):.0f} at most")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--ask"]:
        print("ready", flush=True)
        ask_without_a_pause(sys.argv[2], sys.argv[3:]) if sys.argv[3:] else time.sleep(60)
    else:
        main(*sys.argv[1:])
