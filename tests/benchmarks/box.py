"""The daemon as a whole: `python -m tests.benchmarks.box [PART...]`.

The rival is the plain ONNX script in the shared folder's `bench/`, which keeps no journal and handles no faults.
"""

import importlib.util
import itertools
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import tty
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from lineside.config import parse
from lineside.config.line import Line
from lineside.core.events import Checkpoint, Entry
from lineside.core.records import Reading
from lineside.journal.store import Store, Transaction
from tests.support.lines import gauge_config, gauge_line
from tests.support.needs import ROOT, SHARED
from tests.support.pages import WEB, address, fetch
from tests.support.processes import cpu_s, run_measured, written_bytes
from tests.support.rig import LINESIDE, Rig, until

PATTERN = '{ kind = "pattern", source = "bore", mean = 12.0, sigma = 0.005 }'
RNG = np.random.default_rng()


def terminal(link):
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    link.unlink(missing_ok=True)
    link.symlink_to(os.ttyname(theirs))
    return ours


def gauge_line_bytes(value):
    return b"01A+%08.4f\r" % value


def readings_file(folder, rows):
    path = folder / f"bore-{rows}.csv"
    values = RNG.normal(12, 0.005, rows)
    path.write_text("id,value\n" + "".join(f"{number},{value:.4f}\n" for number, value in enumerate(values)))
    return path


def replay(rig):
    """A long gauge log, beside the ONNX script's loop without its serial ports."""
    spec = importlib.util.spec_from_file_location("plain", SHARED / "bench/plain.py")
    spec.loader.exec_module(plain := importlib.util.module_from_spec(spec))
    subprocess.run([sys.executable, "-Wignore", spec.origin, "train", rig.folder], check=True)
    classify, stream = plain.classifier("onnx", rig.folder), RNG.standard_normal(5032)
    started_s = time.perf_counter()
    for first in range(5000):
        classify(stream[None, first : first + 32])
    rival = 5000 / (time.perf_counter() - started_s)
    print(f"the ONNX script: {rival:,.0f} readings a second")
    (rig.folder / "line.toml").write_text(gauge_config(checks=PATTERN))
    for rows in (100_000, 1_000_000):
        took_s, peak_mb = run_measured(
            [*LINESIDE, "replay", readings_file(rig.folder, rows), "--config", rig.folder / "line.toml", "--json"]
        )
        print(f"replay of {rows:,}: {rows / took_s:,.0f} a second, {took_s:.1f} s, {peak_mb:.0f} MB")
        print(f"  {rows / took_s / rival:.0f} times the script's rate (goal 10)")


def load(rig, sources=32, seconds=30):
    """Each gauge has limits and a pattern check, and sends at its own moments."""
    gauges = [terminal(rig.folder / f"g{n}") for n in range(sources)]
    checks = f'{{ kind = "limits", source = "bore", low = 11.95, high = 12.05 }}, {PATTERN}'
    config = "".join(
        f'sources.g{n} = {{ kind = "gauge", format = "mitutoyo", port = "g{n}" }}\n'
        f"stations.s{n}.checks = [{checks.replace('bore', f'g{n}')}]\n"
        for n in range(sources)
    )
    daemon = rig.daemon(config)
    until(lambda: all(device.up for device in daemon.status().devices.values()))
    pid, parts = daemon.process.pid, sources * 10 * seconds
    started_s, cpu_before, written_before = time.monotonic(), cpu_s(pid), written_bytes(pid)
    for part, value in enumerate(RNG.normal(12, 0.005, parts)):
        time.sleep(max(started_s + part / (10 * sources) - time.monotonic(), 0))
        os.write(gauges[part % sources], gauge_line_bytes(value))
    time.sleep(0.2)
    share, written = (cpu_s(pid) - cpu_before) / seconds, written_bytes(pid) - written_before
    print(
        f"{sources} gauges at 10 a second: {len(daemon.judged())} of {parts} stored, {share:.1%} of a core (goal 25 %)"
    )
    print(f"  {written / parts / 1000:.1f} kB written for each part")


def single_parts(rig):
    """Bytes written when each part has a commit of its own."""
    controller = rig.sim("controller", "--port", 0, "--count", 0)
    config = f'sources.tool = {{ kind = "open-protocol", host = "127.0.0.1", port = {controller.port} }}'
    gauge, _, daemon = gauge_line(rig, config + gauge_config(checks=PATTERN))
    daemon.device("tool")
    for name, device, command in (("reading", gauge, "play 1"), ("tightening", controller, "tighten")):
        before = written_bytes(daemon.process.pid)
        for _ in range(100):
            device.tell(command)
            time.sleep(0.1)
        print(f"a lone {name}: {(written_bytes(daemon.process.pid) - before) / 100_000:.0f} kB written")


def idle(rig):
    """A controller, a gauge, a light and the page, with no parts."""
    controller = rig.sim("controller", "--port", 0, "--count", 0)
    config = f'{WEB}sources.tool = {{ kind = "open-protocol", host = "127.0.0.1", port = {controller.port} }}'
    _, _, daemon = gauge_line(rig, config + gauge_config(checks=PATTERN))
    time.sleep(2)
    before = cpu_s(daemon.process.pid)
    time.sleep(20)
    print(f"idle: {(cpu_s(daemon.process.pid) - before) / 20:.2%} of a core (goal 0.5 %)")


def made_journal(config, parts):
    """As the daemon would have written it, had a scanner named each part."""
    shutil.rmtree(config.data_dir, ignore_errors=True)
    config.data_dir.mkdir()
    line, store, now_s = Line(config), Store(config.data_dir), time.time()
    files = {config.sha256: config.content} | {model.sha256: model.content for model in line.models.values()}
    hashes = {name: model.sha256 for name, model in line.models.items()}
    seqs = itertools.count(1)

    def row(station, event):
        return Entry(next(seqs), now_s, station, event), None

    for first in range(0, parts, 2000):
        cause = "routine" if first else "start"
        rows = [
            row("", Checkpoint(cause=cause, box=config.box, config=config.sha256, models=hashes, state=line.state()))
        ]
        values = enumerate(RNG.normal(12, 0.005, 2000).round(4).tolist(), first)
        entries = [row("op10", Reading(source="bore", part=f"SN{n:07}", values={"value": v}))[0] for n, v in values]
        results = line.stations["op10"].take(entries)
        rows += [(entry, result.verdict) for entry, result in zip(entries, results, strict=True)]
        store.commit(
            Transaction(rows + [row("op10", notice) for result in results for notice in result.notices], {}, files)
        )
    store.close()


def history(rig):
    """A journal of 100,000 parts and then of a million: the commands that read it, and the page."""
    text = WEB + gauge_config("latch = false", 12.02, PATTERN)
    config, model = parse(text.encode(), rig.folder / "line.toml"), ROOT / "exported_models/pattern.onnx"
    for parts in (100_000, 1_000_000):
        made_journal(config, parts)
        for name, *options in (
            ["replay", "--json"],
            ["compare", "--new", model],
            ["export"],
            ["chart", "--out", rig.folder / "c.html"],
        ):
            took_s, peak_mb = run_measured([*LINESIDE, name, config.data_dir, *options])
            print(f"{name} of a journal of {parts:,}: {took_s:.1f} s, {peak_mb:.0f} MB")
    gauge, light = terminal(rig.folder / "bore"), terminal(rig.folder / "tower")
    daemon = rig.daemon(text)
    for path in ("now", "live?station=op10"):
        started_s = time.perf_counter()
        assert fetch(daemon, f"/api/{path}")[0] == 200
        print(f"page, first {path}: {1000 * (time.perf_counter() - started_s):.0f} ms")

    medians = {name: [] for name in ("alone", "five pages", "an export", "a stalled browser")}
    for _ in range(3):
        for name, times in medians.items():
            with subprocess.Popen([sys.executable, "-m", __spec__.name, "--disturb", name, address(daemon)]) as other:
                time.sleep(2)
                times += lamp_times_us(gauge, light)
                other.terminate()
    alone = np.median(medians["alone"])
    for name, times in medians.items():
        print(f"reading to lamp, {name}: {np.median(times):.0f} us, {np.median(times) / alone:.2f}x (goal 1.5)")


def drain(light):
    while select.select([light], [], [], 0)[0]:
        os.read(light, 4096)


def lamp_times_us(gauge, light):
    times = []
    for value, byte in [(12.0, b"\x21")] + [(12.0201, b"\x11"), (11.9899, b"\x21")] * 100:
        time.sleep(0.02)
        drain(light)
        started_s = time.perf_counter()
        os.write(gauge, gauge_line_bytes(value))
        while select.select([light], [], [], 2)[0] and byte not in os.read(light, 4096):
            pass
        times.append(1e6 * (time.perf_counter() - started_s))
    return times[1:]


def disturb(how, url):
    """Asks as the page does, from a process of its own."""

    def ask(path, every_s, read=True):
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as link:
            for _ in range(1000):
                link.sendall(f"GET /api/{path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
                until_s = time.monotonic() + every_s
                while (left_s := until_s - time.monotonic()) > 0:
                    if select.select([link] * read, [], [], left_s)[0]:
                        link.recv(2**20)

    requests = {
        "five pages": [("now", 0.4), ("live?station=op10", 0.8)] * 5,
        "an export": [("export", 60)],
        "a stalled browser": [("export", 60, False), ("live?station=op10", 0.8, False)],
    }
    for request in requests.get(how, ()):
        threading.Thread(target=ask, args=request, daemon=True).start()
        time.sleep(0.083)
    time.sleep(60)


PARTS = (replay, load, single_parts, idle, history)

if __name__ == "__main__":
    if sys.argv[1:2] == ["--disturb"]:
        sys.exit(disturb(*sys.argv[2:]))
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            if part is replay and not (SHARED / "bench").is_dir():
                print(f"{part.__name__}: left out, as the shared folder has no bench/")
                continue
            with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
                part(rig)
