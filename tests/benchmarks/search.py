"""Searches in a journal of a million parts: `python -m tests.benchmarks.search [PARTS [FOLDER]]`.

A part has four bolts and a bore, at a station with a plan for each of 20 variants and a PLC, and one comes every 30 s.
The real station judges them. Only every 50th part's bolts have samples, or making the journal would take hours.
A FOLDER keeps the journal for the next run. Each search opens the journal anew, as the page does.
"""

import subprocess
import sys
import tempfile
import threading
import time
from datetime import date
from datetime import time as time_of_day
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from lineside.core.events import Ack, Bypass, BypassEnded, Decision, Health, Label, PartOpened, WorkBegun
from lineside.core.records import Curve, Outcome, Reading
from lineside.journal import counts, timeline
from lineside.journal.reader import Journal
from lineside.journal.search import Search
from lineside.journal.selection import Period, Selection, daily
from lineside.synthetic import bolts
from tests.benchmarks.box import lamp_times_us, terminal
from tests.support.journals import START_S, writing
from tests.support.lines import gauge_config
from tests.support.processes import memory_mb
from tests.support.rig import until

VARIANTS, BOLTS, TAKT_S, PARTS_A_SHIFT = 20, 4, 30, 960
GOAL_S = 0.5
NOK = (Outcome.NOK,)

CONFIG = """
sources.tool = { kind = "open-protocol", host = "127.0.0.1" }
sources.bore = { kind = "gauge", format = "mitutoyo", port = "bore" }
plcs.line = { kind = "modbus", host = "127.0.0.1", address = 0, variant = true }
[stations.op10]
plc = "line"
checks = [
    { kind = "limits", source = "tool", low = 30, high = 60 },
    { kind = "limits", source = "bore", low = 11.985, high = 12.015 },
    { kind = "spc", source = "bore", mean = 12.0, sigma = 0.005 },
]
""" + "".join(
    f"plans.{variant} = {{ bolts = [{{ program = {variant}, count = {BOLTS} }}], readings = {{ bore = 1 }} }}\n"
    for variant in range(1, VARIANTS + 1)
)


def serial(number):
    return f"WH-27A-{number:07}"


def play_part(journal, number, rng, shape):
    program = str(number // 50 % VARIANTS + 1)
    journal.time_s = START_S + number * TAKT_S
    visit = journal.tell("op10", PartOpened(part=serial(number), counter=number % 65536, variant=program))
    for place in range(BOLTS):
        key = f"{BOLTS * number + place} 2027-01-02:00:00:00"
        finals = {"torque_nm": round(rng.normal(45, 1), 2), "angle_deg": float(rng.integers(800, 900))}
        bolt = replace(shape if number % 50 == 0 else Curve(), source="tool", id=key.split()[0], key=key, begun=(key,))
        said = Outcome.NOK if rng.random() < 0.005 else Outcome.OK
        bolt = replace(bolt, part=serial(number), program=program, values=finals, controller=said)
        seq = journal.tell("op10", WorkBegun(source="tool", ticket=key), bolt)
        if said is Outcome.NOK and rng.random() < 0.25:
            journal.tell("op10", Label(by="quality", record_seq=seq, label="cross-thread"))
            journal.tell("op10", Decision(by="quality", reason="stripped", fate="scrapped", visit=visit))
    journal.tell("op10", Reading(source="bore", values={"value": round(rng.normal(12, 0.005), 4)}))


def make(folder, parts):
    rng = np.random.default_rng(0)
    shape = bolts.bolt(rng)
    shape = replace(shape, torque_nm=shape.torque_nm.round(2), angle_deg=shape.angle_deg.round(1))
    with writing(folder, CONFIG, step_s=2) as journal:
        journal.remembers = False
        for first in range(0, parts, 160):
            with journal.one_commit():
                for number in range(first, min(first + 160, parts)):
                    play_part(journal, number, rng, shape)
                journal.tell("op10", Ack(by="operator"))
                journal.checkpoint()
                if first % PARTS_A_SHIFT == 0:
                    journal.tell("op10", Bypass(by="lead", reason="trial", duration_s=600), BypassEnded())
                    journal.checkpoint("stop")
                    journal.checkpoint("start")
                    for device in ("tool", "bore", "line"):
                        journal.tell(
                            "op10", Health(device=device, up=False, heard=True), Health(device=device, up=True)
                        )
            if first % (10 * PARTS_A_SHIFT) == 0:
                journal.configure(f"{CONFIG}# change {first}", "reload")


def shift_report(search, shift):
    selection = Selection(periods=(shift,), station="op10")
    counted = [count(search, selection) for count in (counts.part_counts, counts.alarm_counts, counts.check_counts)]
    measured = replace(selection, measurements_only=True)
    values = [search.trend(measured, channel, limit=100_000) for channel in ("value", "peak_torque_nm", "angle_deg")]
    return counted, values, search.alarms(selection, limit=1000), timeline.timeline(search, shift, "op10")


def questions(parts):
    first, last = date.fromtimestamp(START_S), date.fromtimestamp(START_S + parts * TAKT_S)
    days = tuple(daily(first, last))

    def shifts(*starts):
        ends = zip(starts, [*starts[1:], starts[0]], strict=True)
        return tuple(one for start, end in ends for one in daily(first, last, time_of_day(*start), time_of_day(*end)))

    nights, month = (
        shifts((22,), (6,))[: len(days)],
        (Period(days[len(days) // 2].since_s, days[len(days) // 2].since_s + 30 * 86400),),
    )
    middle = serial(parts // 2)
    asked = {
        "a serial number by its last digits": lambda s: s.serials(middle[-5:]),
        "by a start that all have, in lower case": lambda s: s.serials("wh-27"),
        "by text that none has": lambda s: s.serials("none"),
        "all about one serial number": lambda s: s.history(middle.lower()),
    }
    selections = {
        "all": Selection(),
        "of a month": Selection(periods=month),
        "of all night shifts": Selection(periods=nights),
        "nok at a station, in a month": Selection(station="op10", outcomes=NOK, periods=month),
        "of a source": Selection(source="bore"),
        "of a program": Selection(program="7"),
        "at a position": Selection(position="3"),
        "nok at a position, in all night shifts": Selection(position="3", outcomes=NOK, periods=nights),
        "with a label": Selection(label="cross-thread"),
        "nok with no label": Selection(label="", outcomes=NOK),
        "that there are none of": Selection(program="7", bypassed=True, outcomes=NOK),
    }
    for kind in (Search.parts, Search.records, Search.alarms):
        for name, selection in selections.items():
            asked[f"{kind.__name__} {name}"] = lambda s, kind=kind, selection=selection: kind(s, selection)
    measured = Selection(measurements_only=True)
    return asked | {
        "parts, a page from the middle": lambda s: s.parts(before=s.journal.newest_seq() // 2),
        "alarms that nobody has acknowledged": lambda s: s.alarms(Selection(acknowledged=False)),
        "a trend of the newest 2,000": lambda s: s.trend(measured, "peak_torque_nm"),
        "a trend of 2,000 spread over all": lambda s: s.trend(measured, "peak_torque_nm", spread=True),
        "the same at one position": lambda s: s.trend(replace(measured, position="3"), "angle_deg", spread=True),
        "an overlay of 500 curves with samples": overlay,
        "an overlay of the newest 500 rejected bolts": lambda s: s.overlay(Selection(outcomes=NOK, position="2")),
        "all that a shift report needs": lambda s: shift_report(s, nights[len(nights) // 2]),
        "parts counted by day": lambda s: counts.part_counts(s, Selection(periods=days)),
        "parts counted by shift": lambda s: counts.part_counts(s, Selection(periods=shifts((6,), (14,), (22,)))),
        "by shifts that begin at 5:50": lambda s: counts.part_counts(
            s, Selection(periods=shifts((5, 50), (13, 50), (21, 50)))
        ),
        "findings counted by model": lambda s: counts.check_counts(s, Selection()),
        "findings counted by model and day": lambda s: counts.check_counts(s, Selection(periods=days)),
        "changes of configuration": timeline.setup_changes,
        "the names for menus": Search.choices,
    }


def overlay(search):
    """The periods pick the parts whose bolts have samples."""
    starts_s = START_S + 50 * TAKT_S * np.arange(125)
    found = search.overlay(Selection(periods=tuple(Period(start_s, start_s + TAKT_S) for start_s in starts_s.tolist())))
    assert all(curve.torque_nm for curve in found.items)
    return found


def answer_times(data, parts):
    slowest_s = 0
    for name, ask in questions(parts).items():
        times_s = []
        for _ in range(3):
            started_s = time.perf_counter()
            with Journal(data) as journal:
                found = ask(Search(journal))
            times_s.append(time.perf_counter() - started_s)
        slowest_s = max(slowest_s, np.median(times_s))
        total = f"{found.total:,}" if hasattr(found, "total") else ""
        print(f"{name:<50}{1000 * np.median(times_s):6.0f} ms {total:>12}", flush=True)
    print(f"the slowest took {slowest_s:.2f} s (goal {GOAL_S}), and this process {memory_mb('self', 'VmHWM'):.0f} MB")


def daemon_that_searches(config, data, parts):
    """Runs the daemon with a thread that asks every question in turn, without a pause, while a file is there."""
    from lineside.config import load_to_run
    from lineside.daemon.main import run

    def search():
        while True:
            for ask in questions(parts).values():
                until(config.with_name("search").exists, timeout_s=3600)
                with Journal(data) as journal:
                    ask(Search(journal))

    threading.Thread(target=search, daemon=True).start()
    run(load_to_run(config))


def lamp_times(folder, data, parts):
    gauge, light, switch = terminal(folder / "bore"), terminal(folder / "tower"), folder / "search"
    checks = '{ kind = "pattern", source = "bore", mean = 12.0, sigma = 0.005 }'
    (folder / "line.toml").write_text(gauge_config("latch = false", 12.02, checks))
    times = {False: [], True: []}
    command = [sys.executable, "-m", __spec__.name, "--daemon", folder / "line.toml", data, str(parts)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon:
        until((folder / "data/control.sock").exists)
        for is_searching in (False, True) * 5:
            switch.touch() if is_searching else switch.unlink(missing_ok=True)
            time.sleep(1)
            times[is_searching] += lamp_times_us(gauge, light)
        daemon.terminate()
    alone, beside = (np.percentile(times[is_searching], [50, 99]) for is_searching in (False, True))
    print(f"reading to lamp, median and 99th percentile: {alone[0]:.0f} and {alone[1]:.0f} us alone,")
    ratio = beside[0] / alone[0]
    print(f"  {beside[0]:.0f} and {beside[1]:.0f} us beside searches without a pause: {ratio:.2f}x (goal 1.5)")


def made_once(parent, parts):
    """Gives the folder with a journal of so many parts, and makes it unless an earlier run has."""
    folder = Path(parent) / str(parts)
    if not folder.exists():
        folder.mkdir(parents=True)
        make(folder, parts)
    return folder


def main(parts="1000000", kept_in=None):
    parts = int(parts)
    with tempfile.TemporaryDirectory() as scratch:
        folder = made_once(kept_in or scratch, parts)
        with Journal(folder / "data") as journal:
            print(f"{parts:,} parts: {journal.newest_seq():,} entries, {journal.path.stat().st_size >> 20:,} MB")
        answer_times(folder / "data", parts)
        lamp_times(Path(scratch), folder / "data", parts)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--daemon"]:
        daemon_that_searches(Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
    else:
        main(*sys.argv[1:])
