"""The page with a million parts in the journal: `python -m tests.benchmarks.page [PARTS [FOLDER]]`.

The journal is that of the `search` benchmark, and a FOLDER keeps it for the next run. The real daemon carries on with a
copy of it, and first judges 500 bolts from the simulator, since few of the old ones have samples.
"""

import http.client
import os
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
from tests.support.processes import children, cpu_s, memory_mb
from tests.support.rig import Rig

GOAL_S, CURVES, ROUNDS = 0.5, 500, 3

# The journal's station stays, with its memory of parts, but its gauge is not plugged in. Two more do the work.
CONFIG = """
web.port = 0
shifts = {{ early = "06:00-14:00", late = "14:00-22:00", night = "22:00-06:00" }}
sources.nutrunner = {{ kind = "open-protocol", host = "127.0.0.1", port = {port} }}
sources.bore = {{ kind = "gauge", format = "mitutoyo", port = "bore" }}
sources.shaft = {{ kind = "gauge", format = "mitutoyo", port = "shaft" }}
lights.tower = {{ kind = "usb-tower", port = "tower" }}
stations.op10.checks = [{{ kind = "limits", source = "bore", low = 11.985, high = 12.015 }}]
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


def after_the_last_part(folder, parts):
    """An environment in which the daemon's clock stands after the journal's end, or no shift would have begun."""
    ahead_s = START_S + (parts + search.PARTS_A_SHIFT) * search.TAKT_S - time.time()
    (folder / "sitecustomize.py").write_text(f"import time\nnow = time.time\ntime.time = lambda: now() + {ahead_s}")
    return os.environ | {"PYTHONPATH": str(folder), "TZ": "UTC"}


def answer_times(daemon, parts):
    [night] = requests(parts)["a shift report"].values()
    assert f"<b>{search.PARTS_A_SHIFT}</b>" in fetch(daemon, f"/api/{night}")[1]
    assert len(view(daemon, "overlay")["curves"]) == CURVES
    for kind, paths in requests(parts).items():
        for name, path in paths.items():
            times_s = [time_answer(daemon, path) for _ in range(5)]
            wall_ms, cpu_ms = 1000 * np.median(times_s, axis=0)
            verdict = "" if wall_ms < 1000 * GOAL_S else f"  over the goal of {GOAL_S} s"
            first = f"the first {1000 * times_s[0][0]:5.0f}"
            print(f"{kind:<16}{name:<40}{wall_ms:5.0f} ms, {cpu_ms:4.0f} of CPU, {first}{verdict}", flush=True)


def time_answer(daemon, path):
    """Seconds by the clock, and those that the daemon and its search process spent on the processor."""
    pids = [daemon.process.pid, *children(daemon.process.pid)]
    started_s, cpu_before_s = time.perf_counter(), sum(map(cpu_s, pids))
    status, text = fetch(daemon, f"/api/{path}")
    assert status == 200, text
    return time.perf_counter() - started_s, sum(map(cpu_s, pids)) - cpu_before_s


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
            # In a session of its own, as a browser is, so that the scheduler does not charge its work to the daemon.
            with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as asking:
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
        made = search.made_once(kept_in or scratch, parts)
        shutil.copytree(made / "data", rig.folder / "data")
        gauge, light = terminal(rig.folder / "shaft"), terminal(rig.folder / "tower")
        controller = rig.sim("controller", "--port", 0, "--count", CURVES, "--interval", 0, "--fault-rate", 0.02)
        daemon = rig.daemon(CONFIG.format(port=controller.port), env=after_the_last_part(rig.folder, parts))
        while len(controller.said("acknowledged")) < CURVES:
            assert daemon.process.poll() is None
            time.sleep(0.2)
        daemon.command("ack")
        pid = daemon.process.pid
        before_mb = memory_mb(pid)
        answer_times(daemon, parts)
        lamp_times(daemon, parts, gauge, light)
        for path in ("now", "live?station=op20", "live?station=op30"):  # as the screen at the line asks
            view(daemon, path)
        print(f"the daemon: {before_mb:.1f} MB before, and {memory_mb(pid, 'VmHWM'):.1f} at most")
        [searcher] = children(pid)
        print(f"the search process: {memory_mb(searcher, 'VmHWM'):.0f} MB at most")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--ask"]:
        print("ready", flush=True)
        ask_without_a_pause(sys.argv[2], sys.argv[3:]) if sys.argv[3:] else time.sleep(60)
    else:
        main(*sys.argv[1:])
