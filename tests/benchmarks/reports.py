"""Reports from a journal of a million parts: `python -m tests.benchmarks.reports [PARTS [FOLDER]]`.

The journal is that of `tests.benchmarks.search`, with 960 parts in a shift, and a FOLDER keeps it for both. Each report
opens it anew, as the page does, and ends as HTML. Then a gauge and a light are timed while a thread in the daemon makes
shift reports without a pause, and while people sign in without a pause.
"""

import contextlib
import json
import logging
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

import numpy as np

from lineside.config.shifts import read_shifts
from lineside.journal.reader import Journal
from lineside.journal.search import Search
from lineside.reports.changes import changes_sheet, list_changes
from lineside.reports.part_record import part_record, record_sheet
from lineside.reports.printing.page import as_html
from lineside.reports.shift import shift_report, shift_sheet
from tests.benchmarks.box import lamp_times_us, terminal
from tests.benchmarks.search import GOAL_S, TAKT_S, make, serial
from tests.support.journals import START_S
from tests.support.lines import gauge_config
from tests.support.processes import memory_mb
from tests.support.rig import lineside, until

SHIFTS = read_shifts({"early": "06:00-14:00", "late": "14:00-22:00", "night": "22:00-06:00"})
SIGN_IN = {"name": "Engineer", "pin": "482915"}


def reports(parts):
    end_s = START_S + parts * TAKT_S
    middle = SHIFTS.latest((START_S + end_s) / 2)

    def of_shift(shift):
        return lambda search: shift_sheet(shift_report(search, shift, end_s))

    return {
        "a shift's report": of_shift(middle),
        "that of the newest whole shift": of_shift(SHIFTS.before(SHIFTS.latest(end_s))),
        "that of a whole day": of_shift(SHIFTS.named("", middle.day)),
        "a part's record": lambda search: record_sheet(part_record(search, serial=serial(parts // 100 * 50), now_s=0)),
        "the newest 50 changes": lambda search: changes_sheet(list_changes(search)),
    }


def print_one(data, sheet_of):
    with Journal(data) as journal:
        return as_html(sheet_of(Search(journal)))


def answer_times(data, parts):
    for name, sheet_of in reports(parts).items():
        times_s = []
        for _ in range(5):
            started_s = np.array([time.perf_counter(), time.process_time()])
            print_one(data, sheet_of)
            times_s.append([time.perf_counter(), time.process_time()] - started_s)
        wall_ms, cpu_ms = 1000 * np.median(times_s, axis=0)
        print(f"{name:<34}{wall_ms:6.0f} ms, {cpu_ms:4.0f} ms of CPU (goal {1000 * GOAL_S:.0f})", flush=True)


def daemon_that_reports(config, data, parts):
    """Runs the daemon with a thread that makes one shift's report again and again, while a file is there."""
    from lineside.config import load_to_run
    from lineside.daemon.main import run

    def report():
        while until(config.with_name("shift reports").exists, timeout_s=3600):
            print_one(data, reports(parts)["a shift's report"])

    logging.basicConfig(level=logging.INFO)
    threading.Thread(target=report, daemon=True).start()
    run(load_to_run(config))


def sign_in_while(switch, url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(url, json.dumps(SIGN_IN).encode(), {"Content-Type": "application/json"})
    while until(switch.exists, timeout_s=3600):
        opener.open(request).close()


def lamp_times(folder, data, parts):
    gauge, light, config, log = terminal(folder / "bore"), terminal(folder / "tower"), folder / "l.toml", folder / "log"
    pattern = '{ kind = "pattern", source = "bore", mean = 12.0, sigma = 0.005 }'
    config.write_text('web = { port = 0, accounts_file = "accounts" }' + gauge_config("latch = false", 12.02, pattern))
    lineside("accounts", "add", config, SIGN_IN["name"], input=SIGN_IN["pin"])
    times = {"nothing": [], "shift reports": [], "signing in": []}
    command = [sys.executable, "-m", __spec__.name, "--daemon", config, data, str(parts)]
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as daemon, contextlib.ExitStack() as end:
        end.callback(daemon.terminate)
        until(lambda: "the page is at" in log.read_text())
        url = log.read_text().partition("the page is at ")[2].split()[0] + "api/sign-in"
        threading.Thread(target=sign_in_while, args=(folder / "signing in", url), daemon=True).start()
        for beside in list(times) * 5:
            (folder / beside).touch()
            time.sleep(0.5)
            times[beside] += lamp_times_us(gauge, light)
            (folder / beside).unlink()
            time.sleep(1.5)
        peak_mb = memory_mb(daemon.pid, "VmHWM")
    for beside, own in times.items():
        median, slow = np.percentile(own, [50, 99])
        ratio = median / np.median(times["nothing"])
        print(f"reading to lamp beside {beside:<14} median {median:.0f} us ({ratio:.2f}x), 99 % {slow:.0f} us")
    print(f"the daemon's memory was at most {peak_mb:.0f} MB")


def main(parts="1000000", kept_in=None):
    parts = int(parts)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(kept_in or scratch) / str(parts)
        if not folder.exists():
            folder.mkdir(parents=True)
            make(folder, parts)
        answer_times(folder / "data", parts)
        lamp_times(Path(scratch), folder / "data", parts)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--daemon"]:
        daemon_that_reports(Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
    else:
        main(*sys.argv[1:])
