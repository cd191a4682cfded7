"""`make soak`: too long for every change. LINESIDE_SOAK=0.05 runs a twentieth of each of these."""

import os
import time
from collections import Counter

import pytest

from lineside.journal.counts import part_counts
from lineside.journal.reader import Journal
from lineside.journal.search import Search
from lineside.journal.selection import Selection
from tests.support.kills import survive
from tests.support.modbus_lines import ECHO, VALUE, device
from tests.support.processes import memory_mb
from tests.support.rig import until

SHARE = float(os.environ.get("LINESIDE_SOAK", 1))
STATIONS = 8  # each part waits for two polls and two commits, so one station alone would take hours
QUICKLY = "poll_s = 0.002\n"
STATION = """
[stations.op{n}]
plc = "line{n}"
plans.housing = {{ readings = {{ bore{n} = 1 }} }}
checks = [
    {{ kind = "limits", source = "bore{n}", low = 11.985, high = 12.015 }},
    {{ kind = "pattern", source = "bore{n}", mean = 12.0, sigma = 0.005 }},
]
"""


def test_200_kills(rig):
    kills = round(200 * SHARE)
    print(f"\n{kills} kills:", "; ".join(f"{count:,} {what}" for what, count in survive(rig, kills).items()))


@pytest.mark.timeout(3 * 3600)
def test_a_million_parts(rig):
    each = round(1_000_000 * SHARE) // STATIONS
    options = ("--interlock", "--handshake", "echo", "--interval", 0, "--count", each)
    plcs = [rig.sim("plc", *options, "--seed", n) for n in range(STATIONS)]
    daemon = rig.daemon(
        "".join(
            device(f"plcs.line{n}", "modbus", plc, f"address = 0\n{QUICKLY}")
            + device(f"sources.bore{n}", "modbus", plc, QUICKLY + ECHO + VALUE)
            + STATION.format(n=n)
            for n, plc in enumerate(plcs)
        )
    )
    said, memory, started_s = Counter(), [], time.monotonic()

    def plcs_have_said_more():
        before = said.total()
        for plc in plcs:
            lines = plc.lines[:]
            del plc.lines[: len(lines)]  # or they would fill this process's memory
            said.update(line["verdict"] for line in lines if "verdict" in line)
            said.update(key for line in lines for key in ("finished", "timed_out") if key in line)
            said["outside"] += sum(not 11.985 <= line["values"]["value"] <= 12.015 for line in lines if "sent" in line)
        return said.total() > before

    while said["finished"] < STATIONS:
        time.sleep(1)
        until(plcs_have_said_more)
        memory.append(memory_mb(daemon.process.pid))
    took_s, parts = time.monotonic() - started_s, each * STATIONS
    assert daemon.status().journal.lost == 0
    daemon.stop()
    with Journal(daemon.data) as journal:
        [counted] = part_counts(Search(journal), Selection())
        assert journal.query("SELECT count(*) FROM log WHERE kind = 'reading'") == [(parts,)]
        size_mb = journal.path.stat().st_size / 2**20
    print(f"\n{parts:,} parts in {took_s:.0f} s, {size_mb:.0f} MB of journal; the PLCs saw {dict(said)}")
    tenth, half = len(memory) // 10, len(memory) // 2
    print(f"memory: {memory[tenth]:.1f} MB after a tenth, {memory[-1]:.1f} MB at the end, {max(memory):.1f} MB at most")
    assert (counted.parts, counted.outcomes["nok"], said["timed_out"]) == (parts, said["nok"], 0)
    assert said["ok"] == parts - said["nok"]
    assert abs(said["nok"] - said["outside"]) <= parts / 50_000 + 1  # a float32 can round a value across its limit
    assert max(memory[half:]) < max(memory[:half]) + 5
