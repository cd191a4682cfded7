"""What the journal keeps, writes and needs in memory: `python -m tests.benchmarks.journal [PART...]`."""

import json
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lineside.core.events import PartOpened
from lineside.core.records import Reading
from lineside.daemon.core import CHECKPOINT_ENTRIES
from lineside.journal.reader import Journal
from tests.benchmarks.box import lamp_times_us, terminal
from tests.support.journals import lengthen_format_1, released, writing
from tests.support.lines import gauge_config, gauge_line
from tests.support.needs import ROOT, SHARED
from tests.support.pages import WEB, fetch
from tests.support.processes import cpu_s, memory_mb, run_measured, written_bytes
from tests.support.rig import LINESIDE, Rig, lineside, until

THREAD_WEAR = SHARED / "data/thread_wear/curves.csv.gz"
PATTERN = '{ kind = "pattern", source = "bore", mean = 12.0, sigma = 0.005 }'
RNG = np.random.default_rng(0)


def tool(controller):
    return f'sources.tool = {{ kind = "open-protocol", host = "127.0.0.1", port = {controller.port} }}\n'


def bytes_by_table(data):
    """With each table's indexes, and the room that is left in its pages."""
    query = "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) GROUP BY 1"
    with Journal(data) as journal:
        return dict(journal.query(query))


def kept_bytes(data):
    """The whole file, less the copies of models and configurations, which do not grow with the parts."""
    return (data / "journal.sqlite3").stat().st_size - bytes_by_table(data)["files"]


def records_so_far(daemon):
    return sum(sum(outcomes.values()) for outcomes in daemon.status().outcomes.values())


def tighten(controller):
    before = len(controller.said("acknowledged"))
    controller.tell("tighten")
    until(lambda: len(controller.said("acknowledged")) > before)


def bolts(rig, count=3500):
    """Real curves over Open Protocol, one at a time, so that each of a bolt's three messages has its own commit."""
    model = rig.folder / "bolt.onnx"
    lineside(
        "train",
        "tightening",
        THREAD_WEAR,
        "--labels",
        THREAD_WEAR.with_name("labels.csv"),
        "--good",
        "OK",
        "--out",
        model,
    )
    checks = '{ kind = "tightening", source = "tool", model = "bolt.onnx" }, '
    checks += '{ kind = "limits", source = "tool", low = 1.2, high = 1.6 }, '
    checks += '{ kind = "joint-drift", source = "tool" }'
    for name, settings in (("alone", ""), ("as parts of two bolts", "expects = { tool = 2 }")):
        shutil.rmtree(rig.folder / "data", ignore_errors=True)
        controller = rig.sim("controller", THREAD_WEAR, "--port", 0, "--count", 0, "--always-ok")
        daemon = rig.daemon(f"{tool(controller)}[stations.op10]\n{settings}\nchecks = [{checks}]")
        daemon.device("tool")
        before = written_bytes(daemon.process.pid)
        for number in range(count):
            if number % 2 == 0:
                controller.tell(f"part WH-27A-{number // 2:06}")
            tighten(controller)
        written = written_bytes(daemon.process.pid) - before
        daemon.stop()
        with Journal(daemon.data) as journal:
            samples = np.mean([len(entry.event.torque_nm) for entry, _ in journal.rows(kinds=["curve"])])
            alarms = sum(1 for _ in journal.rows(kinds=["alarm"]))
        print(f"{count:,} real bolts of {samples:.0f} samples, {name}, with {alarms} alarms:")
        print(f"  {kept_bytes(daemon.data) / count:,.0f} bytes kept for each (goal 2,500)")
        print(f"  {written / count / 1000:.1f} kB written for each (goal 40)")


def readings(rig, count=100_000):
    """Limits and a pattern check: through the daemon, and with a serial number for each."""
    gauge, _, daemon = gauge_line(rig, gauge_config(checks=PATTERN))
    for sent in range(10_000, count + 1, 10_000):
        gauge.tell("play 10000")
        until(lambda sent=sent: records_so_far(daemon) == sent)
    daemon.stop()
    print(f"a reading with two findings: {kept_bytes(daemon.data) / count:.0f} bytes kept (goal 200)")

    (folder := rig.folder / "named").mkdir()
    with writing(folder, gauge_config(checks=PATTERN), step_s=30) as journal:
        play_readings(journal, count, lambda number: {"part": f"WH-27A-{number:06}"})
    print(f"  with a serial number: {kept_bytes(journal.data) / count:.0f} bytes")


def play_readings(journal, count, fields, restart_every=None):
    """With checkpoints as often as the daemon writes them."""
    journal.remembers = False
    for first in range(0, count, CHECKPOINT_ENTRIES):
        values = enumerate(RNG.normal(12, 0.005, CHECKPOINT_ENTRIES).round(4).tolist(), first)
        events = [Reading(source="bore", values={"value": v}, units={"value": "mm"}, **fields(n)) for n, v in values]
        with journal.one_commit():
            journal.tell("op10", *events)
            if restart_every and first % restart_every == 0:
                journal.checkpoint("stop")
                journal.checkpoint("start")
            else:
                journal.checkpoint()


def checkpoints(rig, count=300_000):
    """300 programs that each have a learned baseline, 500 held parts, and a restart every 10,000 readings."""
    config = gauge_config("expects = { bore = 1 }", checks='{ kind = "pattern", source = "bore" }')
    with writing(rig.folder, config, step_s=5) as journal:
        with journal.one_commit():
            for number in range(500):
                journal.tell(
                    "op10",
                    PartOpened(part=f"HELD-{number}"),
                    Reading(source="bore", program="1", values={"value": 13.0}),
                )
        play_readings(journal, count, lambda number: {"program": str(number // 20 % 300 + 1)}, restart_every=10_000)
        started_s = time.process_time()
        state_bytes = len(journal.line.state())
        took_s = time.process_time() - started_s
        journal.checkpoint()
        with journal.one_commit():  # as much as there can be after the last checkpoint
            for number in range(CHECKPOINT_ENTRIES // 2):
                journal.tell("op10", Reading(source="bore", program=str(number % 300 + 1), values={"value": 12.0}))
    share = bytes_by_table(journal.data)["states"] / kept_bytes(journal.data)
    print(f"checkpoints with 300 programs: {share:.1%} of a journal of {count:,} readings (goal 5 %)")
    print(f"  a state has {state_bytes / 1000:.0f} kB, and takes {1000 * took_s:.0f} ms to make")
    daemon = rig.daemon(config)
    pid = daemon.process.pid
    print(f"  a start after a kill: {cpu_s(pid):.1f} s of CPU, {memory_mb(pid, 'VmHWM'):.0f} MB at most")


def large_curves(rig, samples=40_000):
    """The memory of everything that reads curves, at two lengths of journal."""
    torque_nm = 40 * np.linspace(0, 1, samples) ** 3 + RNG.normal(0, 0.05, samples)
    rows = "".join(f"1,{at / 1e4},{at * 0.03:.2f},{torque:.3f}\n" for at, torque in enumerate(torque_nm))
    (file := rig.folder / "large.csv").write_text(f"id,time_s,angle_deg,torque_nm\n{rows}")
    controller = rig.sim("controller", file, "--port", 0, "--count", 0)
    station = 'stations.op10 = { expects = { tool = 1 }, checks = [{ kind = "limits", source = "tool", high = 46 }] }'
    daemon = rig.daemon(WEB + tool(controller) + station)
    for count in (149, 1498):  # each one short of a checkpoint, so that the restart has the most to judge again
        daemon.device("tool")
        while (done := len(controller.said("acknowledged"))) < count:
            controller.tell(f"part WH-{done}")
            tighten(controller)
        alone = memory_mb(daemon.process.pid, "VmHWM")
        newest = json.loads(fetch(daemon, "/api/records")[1])["rows"][0]
        part = f"part?serial={newest['also']['words']}"
        for path in ("live?station=op10", "alarms", "overlay", f"record?seq={newest['key']}", part, f"report/{part}"):
            assert fetch(daemon, f"/api/{path}")[0] == 200
        peaks = {"with the page": memory_mb(daemon.process.pid, "VmHWM")}
        daemon.stop(signal.SIGKILL)
        peaks["a restart"] = memory_mb(daemon.start().process.pid, "VmHWM")
        by_model = f"replay --model {ROOT / 'exported_models/tightening.onnx'}"
        for command in ("replay", "replay --parts", by_model, "export", "export --curves"):
            peaks[" ".join(command.split()[:2])] = run_measured([*LINESIDE, *command.split(), daemon.data])[1]
        print(
            f"{count:,} curves of {samples:,} samples: the daemon takes {alone:.0f} MB (goal for the rest: twice that)"
        )
        print("  " + "; ".join(f"{name} {peak:.0f}" for name, peak in peaks.items()))


def upgrade(rig, count=1_000_000):
    """A journal of format 1 whose daemon was killed, made longer with copies of one of its readings."""
    data = released("format-1-killed", rig.folder)
    lengthen_format_1(data, count)
    size_mb = (data / "journal.sqlite3").stat().st_size / 2**20
    took_s, peak_mb = run_measured([*LINESIDE, "export", data])
    print(f"format 1 with {count:,} readings, {size_mb:.0f} MB: export takes {took_s:.0f} s and {peak_mb:.0f} MB")
    gauge, light = terminal(rig.folder / "bore"), terminal(rig.folder / "tower")
    started_s = time.perf_counter()
    daemon = rig.daemon(gauge_config("latch = false", 12.02, PATTERN))
    print(f"  the daemon judges after {time.perf_counter() - started_s:.1f} s")
    daemon.command("ack")
    during_us = lamp_times_us(gauge, light)
    until(lambda: "all entries are in the new format" in daemon.log.read_text(), timeout_s=3600)
    took_s, pid = time.perf_counter() - started_s, daemon.process.pid
    print(
        f"  the upgrade ends after {took_s:.0f} s, with {cpu_s(pid):.0f} s of CPU and {memory_mb(pid, 'VmHWM'):.0f} MB"
    )
    after_us = lamp_times_us(gauge, light)
    print(f"  reading to lamp, median: {np.median(during_us):.0f} us during it, and {np.median(after_us):.0f} us after")
    daemon.stop()
    if THREAD_WEAR.exists():
        controller = rig.sim("controller", THREAD_WEAR, "--port", 0, "--count", 0, "--always-ok")
        daemon = rig.daemon(tool(controller))
        daemon.device("tool")
        before = written_bytes(daemon.process.pid)
        for _ in range(500):
            tighten(controller)
        written = written_bytes(daemon.process.pid) - before
        print(f"  with its pages of 4 kB, a real bolt then writes {written / 500 / 1000:.0f} kB")


PARTS = (bolts, readings, checkpoints, large_curves, upgrade)

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            if part is bolts and not THREAD_WEAR.exists():
                print("bolts: left out, as the shared folder has no data/thread_wear")
                continue
            with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
                part(rig)
