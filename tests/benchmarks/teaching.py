"""Teaching 100 simulated curves from the page: its time and memory, and how much slower the lamp is meanwhile.

The daemon and its training share one core, and this script has another. The lamp is timed as in curve_latency.py, by
turns with and without a training, so that both meet the same noise.
"""

import contextlib
import itertools
import os
import re
import select
import socket
import tempfile
import time
import tty
from pathlib import Path

import numpy as np

from lineside.config.taught_file import read_taught
from lineside.devices.open_protocol.protocol.codes import Mid
from lineside.synthetic.bolts import bolt
from tests.benchmarks.curve_latency import LINE, PLAIN_STATION, RED_OFF, RED_ON, TimedLine
from tests.support import controller_messages as sim
from tests.support.pages import WEB, fetch
from tests.support.rig import Rig, until

CURVES, ROUNDS, QUIET_BOLTS, PAUSE_S = 100, 3, 200, 0.02
GOAL_S, GOAL_MB, GOAL_SLOWER = 5, 400, 1.5


def cpu_of_children_s(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid):
    with contextlib.suppress(OSError):  # it has just ended
        return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))) / 1000
    return 0


def children(pid):
    with contextlib.suppress(OSError):
        return "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return []


def main():
    rng, numbers = np.random.default_rng(0), itertools.count(1)
    daemons_core, *other_cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        light, its_port = os.openpty()
        tty.setraw(its_port)
        os.sched_setaffinity(0, [daemons_core])
        with socket.create_server(("127.0.0.1", 0)) as server:
            config = WEB + LINE.format(port=server.getsockname()[1], light=os.ttyname(its_port)) + PLAIN_STATION
            daemon = rig.daemon(config, start_new_session=True)
            line, pid = TimedLine(server.accept()[0], light), daemon.process.pid
        os.sched_setaffinity(0, other_cores or [daemons_core])

        def tighten(fault):
            tightening = sim.StoredTightening(next(numbers), time.strftime("%Y-%m-%d:%H:%M:%S"), bolt(rng, fault))
            messages = [sim.result(tightening, 6), sim.trace(tightening, "angle"), sim.trace(tightening, "torque")]
            return line.time(list(map(sim.on_the_wire, messages)), RED_ON if fault else RED_OFF, at_once=True)

        def lamp_times_s():
            times = [tighten("cross-thread"), tighten(None)]
            time.sleep(PAUSE_S)
            return list(filter(None, times))

        for _ in range(CURVES):
            tighten(None)
        daemon.judged(CURVES)
        last, verdict = daemon.rows("curve")[-1]
        step = {"step": "train", "by": "bench", "source": "tool", "program": verdict.program, "records": [1, last.seq]}

        def train(meanwhile):
            """Gives the seconds from the request to the stored model."""
            models, start_s = read_taught(daemon.data).latest_number, time.perf_counter()
            status, text = fetch(daemon, "/api/teach", step)
            assert status == 200, text
            until(lambda: meanwhile() or read_taught(daemon.data).latest_number > models, timeout_s=900)
            return time.perf_counter() - start_s

        memory_mb, wall_s, cpu_s, quiet_s, busy_s = [], [], [], [], []

        def watch_memory():
            memory_mb.extend(map(peak_mb, children(pid)))
            if select.select([line.socket], [], [], 0)[0]:
                line.serve({Mid.KEEP_ALIVE})

        for _ in range(ROUNDS):
            before_s = cpu_of_children_s(pid)
            wall_s.append(train(watch_memory))
            cpu_s.append(cpu_of_children_s(pid) - before_s)
            for _ in range(QUIET_BOLTS // 2):
                quiet_s += lamp_times_s()
                time.sleep(PAUSE_S)  # as `until` does
            train(lambda: busy_s.extend(lamp_times_s()))
        print(read_taught(daemon.data).programs[0].trained.learned_from)
        print(f"time    median {np.median(wall_s):.1f} s, most {max(wall_s):.1f} s (goal {GOAL_S})", end="; ")
        print(f"CPU of training {np.median(cpu_s):.1f} s; load average {os.getloadavg()[0]:.1f}")
        print(f"memory  training {max(memory_mb):.0f} MB, the daemon {peak_mb(pid):.0f} MB (goal {GOAL_MB})")
    for share in (50, 90, 99):
        quiet, busy = (np.percentile(times, share) * 1e6 for times in (quiet_s, busy_s))
        print(f"lamp    p{share} {quiet:6.0f} us alone, {busy:6.0f} us in training: {busy / quiet:.2f} times")
    print(f"        of {len(quiet_s)} and {len(busy_s)} bolts (goal {GOAL_SLOWER} times)")


if __name__ == "__main__":
    main()
