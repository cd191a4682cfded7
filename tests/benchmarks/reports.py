"""Reports from a journal of a million parts: `python -m tests.benchmarks.reports [PARTS [FOLDER]]`.

The journal is that of `tests.benchmarks.search`, with 960 parts in a shift, and a FOLDER keeps it for both. Each report
opens it anew, as the page does, and ends as HTML. Then a gauge and a light are timed at the real daemon, while somebody
signs in without a pause, and while somebody asks for a shift's report without a pause.
"""

import json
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
from tests.benchmarks.page import after_the_last_part
from tests.benchmarks.search import GOAL_S, TAKT_S, made_once, make, serial
from tests.support.journals import START_S
from tests.support.lines import gauge_config
from tests.support.pages import address
from tests.support.processes import memory_mb
from tests.support.rig import Rig, lineside, until

SHIFTS = read_shifts({"early": "06:00-14:00", "late": "14:00-22:00", "night": "22:00-06:00"})
PARTS_TO_THE_END_OF_A_SHIFT = 14 * 3600 // TAKT_S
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


def ask_while(switch, request):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while until(switch.exists, timeout_s=3600):
        with opener.open(request) as response:
            response.read()


def lamp_times(folder):
    """The daemon carries on with a journal of its own, which has one whole shift."""
    make(folder, PARTS_TO_THE_END_OF_A_SHIFT)
    gauge, light = terminal(folder / "bore"), terminal(folder / "tower")
    pattern = '{ kind = "pattern", source = "bore", mean = 12.0, sigma = 0.005 }'
    tables = 'web = { port = 0, accounts_file = "accounts" }\nshifts.early = "06:00-14:00"'
    config = tables + gauge_config("latch = false", 12.02, pattern)
    (folder / "line.toml").write_text(config)
    lineside("accounts", "add", folder / "line.toml", SIGN_IN["name"], input=SIGN_IN["pin"])
    with Rig(folder) as rig:
        daemon = rig.daemon(config, env=after_the_last_part(folder, PARTS_TO_THE_END_OF_A_SHIFT))
        daemon.command("ack")
        api, as_json = f"{address(daemon)}api", {"Content-Type": "application/json"}
        requests = {
            "signing in": urllib.request.Request(f"{api}/sign-in", json.dumps(SIGN_IN).encode(), as_json),
            "shift reports": f"{api}/report/shift?day=2027-01-02&shift=early",
        }
        for name, request in requests.items():
            threading.Thread(target=ask_while, args=(folder / name, request), daemon=True).start()
        times, peaks_mb = {name: [] for name in ("nothing", *requests)}, {}
        for beside in list(times) * 5:
            (folder / beside).touch()
            time.sleep(0.5)
            times[beside] += lamp_times_us(gauge, light)
            (folder / beside).unlink()
            time.sleep(1.5)
            peaks_mb.setdefault(beside, memory_mb(daemon.process.pid, "VmHWM"))
        print(f"the daemon's memory was at most {memory_mb(daemon.process.pid, 'VmHWM'):.0f} MB")
    for beside, own in times.items():
        median, slow = np.percentile(own, [50, 99])
        ratio = median / np.median(times["nothing"])
        print(
            f"reading to lamp beside {beside:<14} median {median:.0f} us ({ratio:.2f}x), 99 % {slow:.0f} us;"
            f" at most {peaks_mb[beside]:.0f} MB up to the end of its first round"
        )


def main(parts="1000000", kept_in=None):
    parts = int(parts)
    with tempfile.TemporaryDirectory() as scratch:
        folder = made_once(kept_in or scratch, parts)
        answer_times(folder / "data", parts)
        lamp_times(Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
