"""Whatever happens to training, the models in force stay as they were."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lineside import config
from lineside.config.line import Line
from lineside.config.taught_file import model_path, read_taught
from lineside.core.errors import UserError
from lineside.teaching.steps import Teacher
from lineside.teaching.subjects import Subject
from tests.support.rig import LINESIDE, lineside, until
from tests.teaching.plant import OWN_SHARE


def in_force(path):
    """What a daemon would start with."""
    return {name: model.sha256 for name, model in Line(config.load_to_run(path)).models.items()}


def begin_training(path):
    """Gives the command's process, and the id of its training process, which is held still."""
    command = subprocess.Popen([*LINESIDE, "teach", path, "train", "--last", "35"], stderr=subprocess.PIPE, text=True)
    children = Path(f"/proc/{command.pid}/task/{command.pid}/children")
    worker = int(until(children.read_text))
    until(lambda: Path(f"/proc/{worker}/oom_score_adj").read_text() == "1000\n")
    os.kill(worker, signal.SIGSTOP)
    return command, worker


@pytest.mark.parametrize(("how", "said"), [(signal.SIGSEGV, "training crashed"), (signal.SIGKILL, "want of memory")])
def test_training_gives_way_and_its_crash_changes_nothing(taught, how, said):
    before = in_force(taught)
    command, worker = begin_training(taught)
    assert (os.getpriority(os.PRIO_PROCESS, worker), os.sched_getscheduler(worker)) == (19, os.SCHED_IDLE)
    os.kill(worker, how)
    if how != signal.SIGKILL:
        os.kill(worker, signal.SIGCONT)
    assert said in command.communicate()[1] and command.returncode == 2
    assert in_force(taught) == before and not read_taught(taught.parent / "data").of("tool", "7").candidates()


def test_one_training_runs_at_a_time_and_one_that_loses_power_is_said_to_be_broken_off(taught):
    before = in_force(taught)
    command, worker = begin_training(taught)
    try:
        assert "another training is running" in lineside("teach", taught, "train", status=2).stderr
        assert "wait until training has ended" in lineside("teach", taught).stdout
    finally:
        command.kill()
        os.kill(worker, signal.SIGKILL)
        command.communicate()
    (half_written := taught.parent / "data/taught/.taught.json.1").write_text('{"programs": [{"sour')
    assert "did not end, and has changed nothing" in lineside("teach", taught).stdout
    assert in_force(taught) == before
    lineside("teach", taught, "rollback")
    assert not half_written.exists()


@pytest.mark.parametrize(("step", "room_bytes"), [("train", 40_000), ("rollback", 100)])
def test_a_full_disk_changes_nothing(taught, step, room_bytes):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes))

    before, folder = in_force(taught), taught.parent / "data/taught"
    files = set(folder.iterdir())
    with subprocess.Popen([sys.executable, "-c", _KEEP_OPEN, folder.parent], stdin=-1, stdout=-1) as reader:
        reader.stdout.readline()  # as a daemon would, it has made the files that readers of the journal need
        said = lineside("teach", taught, step, status=2, preexec_fn=fill_disk, **OWN_SHARE).stderr
    assert "cannot write" in said and "Nothing has changed" in said
    assert in_force(taught) == before and set(folder.iterdir()) == files


_KEEP_OPEN = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1] + "/journal.sqlite3")
print(db.execute("SELECT count(*) FROM entries").fetchall(), flush=True)
sys.stdin.read()
"""


def test_what_the_daemon_refuses_is_taken_back(taught):
    class Refusing:
        def take_up_taught(self, by, via):
            raise UserError("the daemon is stopping")

    before = in_force(taught)
    with pytest.raises(UserError, match="stopping"):
        Teacher(config.load(taught), Refusing(), Subject("op10", "tool", "7"), "A").roll_back()
    assert in_force(taught) == before


def test_a_damaged_model_can_be_rolled_back_and_is_not_activated_again(taught):
    [sha256] = in_force(taught).values()
    model_path(taught.parent / "data", sha256).write_bytes(b"no model")
    assert "damaged" in lineside("check", taught, status=2).stderr
    lineside("teach", taught, "rollback")
    assert "damaged" in lineside("teach", taught, "activate", status=2).stderr
    assert in_force(taught) == {}


def test_without_the_train_extra_the_message_says_what_to_install_and_rolling_back_still_works(taught):
    without = "import sys; sys.modules['sklearn'] = None; from lineside.__main__ import main; main()"

    def teach(step):
        return subprocess.run([sys.executable, "-c", without, "teach", taught, step], capture_output=True, text=True)

    refused = teach("train")
    assert refused.returncode == 2 and "pip install '.[train]'" in refused.stderr
    assert teach("rollback").returncode == 0


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("train --program 9", "no curve of program '9', only of 7"),
        ("train --station op20", "op20"),
        ("show --from-part X1", "no part 'X1'"),
        ("show --records 30-3", "ends before it begins"),
        ("show --since-change", "no finding"),
        ("show --out line.toml", "must end in .html"),
        ("train 5", "go with strike"),
        ("strike 1", "record 1 is no tightening"),
        ("strike 5", "not running"),
        ("rollback --since 1h", "--since goes with show"),
        ("rollback --model 2", "not the active one"),
        ("activate", "train one first"),
    ],
)
def test_a_mistake_is_named(taught, args, said):
    assert said in lineside("teach", taught, *args.split(), status=2, cwd=taught.parent).stderr
