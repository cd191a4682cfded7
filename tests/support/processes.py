"""What a process costs, as Linux tells it."""

import os
import subprocess
import time
from pathlib import Path


def cpu_s(pid):
    """Of its living threads, to the nanosecond."""
    return sum(int(stat.read_text().split()[0]) for stat in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for one in lists for child in one.read_text().split()]


def memory_mb(pid, field="VmRSS"):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def written_bytes(pid):
    return int(Path(f"/proc/{pid}/io").read_text().split("write_bytes:")[1].split()[0])


def run_measured(command):
    """Seconds and peak megabytes. The peak is read while it runs, as the kernel's own count includes the parent's."""
    started_s, peak_mb = time.perf_counter(), 0.0
    with subprocess.Popen(
        list(map(os.fspath, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            try:
                peak_mb = memory_mb(process.pid, "VmHWM")
            except IndexError:  # it has just ended
                process.wait()
            time.sleep(0.005)
    assert process.returncode == 0, command
    return time.perf_counter() - started_s, peak_mb
