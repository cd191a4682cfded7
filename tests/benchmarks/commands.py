"""CPU time and memory of the commands: `python -m tests.benchmarks.commands [LINESIDE]`.

LINESIDE is the command of another installation. Each version reads journals that its own daemon wrote from the same
input, and the two take turns. A small input's figure is the least of five runs.
"""

import contextlib
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lineside.daemon.control import SOCKET_NAME
from lineside.synthetic.bolts import FAULTS, bolt
from tests.benchmarks import curve_latency
from tests.benchmarks.box import PATTERN, drain, gauge_line_bytes, readings_file, terminal
from tests.support.lines import gauge_config
from tests.support.processes import cpu_s, run_measured
from tests.support.rig import LINESIDE, until

SIZES = {"small": (1000, 20), "large": (100_000, 2000)}  # readings, and curves
RUNS = {"small": 5, "large": 1}
LINES_AT_ONCE = 200  # they fit into a pseudo-terminal
RNG = np.random.default_rng()


def stored_readings(folder):
    with contextlib.closing(sqlite3.connect(folder / "data/journal.sqlite3")) as journal:
        return journal.execute("SELECT count(*) FROM log WHERE kind = 'reading'").fetchone()[0]


@contextlib.contextmanager
def gauge_daemon(command, folder):
    """Gives the process, the gauge and the light, once the gauge is being heard."""
    gauge, light = terminal(folder / "bore"), terminal(folder / "tower")
    (folder / "line.toml").write_text(gauge_config("latch = false", 12.02, PATTERN))
    log = folder / "log"
    with log.open("w") as errors, subprocess.Popen([*command, "run", folder / "line.toml"], stderr=errors) as daemon:
        try:
            is_answering = (folder / "data" / SOCKET_NAME).exists
            until(lambda: is_answering() and "bore is up" in log.read_text(), context=log.read_text)
            yield daemon, gauge, light
        finally:
            daemon.terminate()


def write_readings(command, folder, values):
    """Gives the daemon's seconds of CPU."""
    with gauge_daemon(command, folder) as (daemon, gauge, light):
        for first in range(0, len(values), LINES_AT_ONCE):
            os.write(gauge, b"".join(map(gauge_line_bytes, values[first : first + LINES_AT_ONCE])))
            drain(light)
        while stored_readings(folder) < len(values):
            assert daemon.poll() is None
            time.sleep(1)
        return cpu_s(daemon.pid)


def write_curves(command, folder, curves):
    with curve_latency.running(command, curve_latency.PLAIN_STATION, folder) as line:
        for number, curve in enumerate(curves):
            line.play(curve_latency.messages(number, curve))


def copy_model(data, target):
    """Each version is compared with its own model, which its journal holds."""
    with contextlib.closing(sqlite3.connect(data / "journal.sqlite3")) as journal:
        target.write_bytes(journal.execute("SELECT content FROM files ORDER BY length(content) DESC").fetchone()[0])


def cost(command):
    """Seconds of CPU, and peak megabytes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    _, peak_mb = run_measured(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak_mb


def tasks(folder, readings_csv):
    """The arguments of each command, by what it does."""
    gauge, tool = folder / "gauge", folder / "tool"
    return {
        "replay of readings": ["replay", gauge / "data", "--json"],
        "replay of a CSV file": ["replay", readings_csv, "--config", gauge / "line.toml", "--json"],
        "compare on readings": ["compare", gauge / "data", "--new", folder / "pattern.onnx"],
        "export of readings": ["export", gauge / "data"],
        "chart of readings": ["chart", gauge / "data", "--out", folder / "chart.html"],
        "chart of a CSV file": ["chart", readings_csv, "--out", folder / "chart.html"],
        "replay of curves": ["replay", tool / "data", "--json"],
        "compare on curves": ["compare", tool / "data", "--new", folder / "tightening.onnx"],
        "export of curves": ["export", tool / "data"],
        "export of their samples": ["export", tool / "data", "--curves"],
        "check": ["check", gauge / "line.toml"],
    }


def show(name, figures):
    ratio = f"{figures[0][0] / figures[1][0]:5.2f} times" if figures[1:] else ""
    cells = (f"{seconds:6.2f} s {f'{mb:.0f} MB' if mb else '':>6}" for seconds, mb in figures)
    print(f"  {name:26}", *cells, ratio, sep="   ", flush=True)


def start_up_s(command, folder):
    with gauge_daemon(command, folder) as (daemon, _, _):
        return cpu_s(daemon.pid)


def measure(commands, size, root):
    readings, curves = SIZES[size]
    print(f"{readings:,} readings and {curves:,} curves: this version, then the other")
    values = RNG.normal(12, 0.005, readings).tolist()
    bolts = [bolt(RNG, FAULTS[n // 50 % len(FAULTS)] if n % 50 == 9 else None) for n in range(curves)]
    versions = [(command, root / str(number)) for number, command in enumerate(commands)]
    for command, folder in versions:
        (folder / "gauge").mkdir(parents=True)
        (folder / "tool").mkdir()
        write_curves(command, folder / "tool", bolts)
    show("run, taking the readings", [(write_readings(c, folder / "gauge", values), 0) for c, folder in versions])
    show("run, until it judges", [(start_up_s(command, folder / "gauge"), 0) for command, folder in versions])
    for _, folder in versions:
        copy_model(folder / "gauge/data", folder / "pattern.onnx")
        copy_model(folder / "tool/data", folder / "tightening.onnx")
    readings_csv = readings_file(root, readings)
    for name in tasks(root, readings_csv):
        calls = [[*command, *tasks(folder, readings_csv)[name]] for command, folder in versions]
        runs = [[cost(call) for call in calls] for _ in range(RUNS[size])]
        show(name, [min(of_version) for of_version in zip(*runs, strict=True)])


if __name__ == "__main__":
    for size in SIZES:
        with tempfile.TemporaryDirectory() as root:
            measure([LINESIDE, *([other] for other in sys.argv[1:])], size, Path(root))
