"""Runs the training package in a process of its own, which gives way to the daemon in time and in memory.

That process reads a `Lesson` on its standard input and writes a `LessonResult` to its standard output. It writes no
file, so it can end at any moment without harm.
"""

import contextlib
import importlib.util
import os
import signal
import subprocess
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from lineside.checks.model import Fitness
from lineside.core.errors import UserError
from lineside.files.labels import Labelled

NEEDS_EXTRA = (
    "teaching needs the `train` extra, which is not installed on this box. In a copy of lineside's repository, run"
    " pip install '.[train]' with the pip of this installation"
)
_EXTRA_MODULES = ("joblib", "onnx", "scipy", "skl2onnx", "sklearn")
_MODULE = "lineside_training.kinds.tightening.lesson"
_LOWEST_PRIORITY = 19
_FIRST_TO_BE_KILLED = "1000"  # when the box runs out of memory
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"), "1")
_LONGEST_S = 3600  # many times what the largest stretch takes on a busy Pi
REFUSED = 2  # the process's exit status when the curves cannot be learned; its standard error says why


class Lesson(Struct, frozen=True, kw_only=True):
    """What training is given."""

    journal: str
    program: str
    positions: list[str]  # at which the program is run
    curves: list[Labelled]  # each by its number in the journal
    false_alarm_every: float
    title: str
    learned_from: str  # in words, for the model's card
    notes: list[str]  # for the report


class LessonResult(Struct, frozen=True, kw_only=True):
    """What training gives back."""

    model: bytes
    report: str
    fitness: Fitness
    remarks: list[str]


def is_installed() -> bool:
    """Whether the `train` extra is there. This imports none of it."""
    return all(importlib.util.find_spec(name) for name in _EXTRA_MODULES)


def run_training(lesson: Lesson) -> LessonResult:
    """Train, and wait for the end. Raises UserError if the curves cannot be learned or the process fails."""
    environment = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"} | _ONE_THREAD
    pipe = subprocess.PIPE
    command = [sys.executable, "-P", "-m", _MODULE]
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, cwd="/")
    except OSError as error:
        raise UserError(f"training could not be started: {error.strerror}. Nothing has changed") from error
    with process:
        try:
            _give_way(process.pid)
            output, errors = process.communicate(msgspec.msgpack.encode(lesson), _LONGEST_S)
        except subprocess.TimeoutExpired:
            raise UserError("training took over an hour, and was stopped. Nothing has changed") from None
        finally:
            process.kill()
    if process.returncode:
        raise UserError(_why_it_failed(process.returncode, errors.decode(errors="replace").strip()))
    return msgspec.msgpack.decode(output, type=LessonResult)


def _give_way(pid: int) -> None:
    with contextlib.suppress(OSError):  # it may have ended already
        os.setpriority(os.PRIO_PROCESS, pid, _LOWEST_PRIORITY)
        os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))  # the daemon then takes the core at once
    with contextlib.suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text(_FIRST_TO_BE_KILLED)


def _why_it_failed(status: int, errors: str) -> str:
    if status == REFUSED:
        return errors
    if status == -signal.SIGKILL or errors.endswith("MemoryError"):
        return "training was killed, perhaps for want of memory; try fewer curves. Nothing has changed"
    if status == -signal.SIGTERM:
        return "training was stopped before its end. Nothing has changed"
    cause = signal.strsignal(-status) if status < 0 else errors.rpartition("\n")[2]
    return f"training crashed: {cause}. Nothing has changed"
