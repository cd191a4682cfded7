"""Stopping the demo, at each stage of its start and while it runs."""

import os
import signal

import pytest

from tests.support import needs
from tests.support.demos import COMMAND, Demo
from tests.support.rig import until


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*args, **options):
        started.append(Demo(tmp_path, *args, **options))
        return started[-1]

    yield start
    for demo in started:
        demo.kill_all()


@pytest.mark.parametrize(
    ("stage", "stop"),
    [
        ("importing", signal.SIGINT),
        ("importing", signal.SIGTERM),
        ("starting simulators", signal.SIGINT),
        ("starting simulators", signal.SIGTERM),
        ("starting the daemon", signal.SIGTERM),
        ("running", signal.SIGINT),
    ],
)
def test_a_stopped_demo_leaves_nothing(start, stage, stop):
    demo = start()
    demo.reach(stage)
    os.killpg(demo.process.pid, stop)
    assert demo.ends_cleanly() == 0


def test_ctrl_c_over_and_over_does_not_cut_the_clearing_up_short(start):
    demo = start()
    demo.reach("starting the daemon")
    until(lambda: demo.process.send_signal(signal.SIGINT) or demo.process.poll() is not None)
    demo.ends_cleanly()


def test_ctrl_c_while_the_command_line_loads(start, tmp_path, monkeypatch):
    """A stand-in for click sends the signal from inside the first import."""
    (tmp_path / "click.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert start().ends_cleanly() == -signal.SIGINT


def test_sigterm_to_make_alone_stops_all(start):
    # With -o, make takes the environment as it is.
    demo = start([needs.program("make"), "-o", ".venv/.box", "demo", f"BIN={COMMAND.parent}"], cwd=needs.ROOT)
    demo.reach("starting simulators")
    demo.process.terminate()
    demo.ends_cleanly()


@pytest.mark.parametrize("stage", ["starting simulators", "running"])
def test_the_simulators_and_the_daemon_end_when_the_demo_is_killed(start, stage):
    demo = start()
    demo.reach(stage)
    demo.process.kill()
    until(lambda: not demo.processes(), context=demo.processes)
    assert "Traceback" not in demo.output.read_text()


def test_a_simulator_that_dies_ends_the_demo_with_its_name(start):
    demo = start()
    (tower,) = until(lambda: demo.running("usb-tower"))
    os.kill(tower, signal.SIGKILL)
    assert demo.ends_cleanly() == 2
    assert "the demo's tower has stopped" in demo.output.read_text()
