"""Labels that come after others or after training, and a backup that is restored."""

import contextlib
import shutil
import sqlite3

import numpy as np
from msgspec.structs import replace

from lineside import config
from lineside.config.taught_file import read_taught
from lineside.core.events import Decision, Label
from lineside.journal.reader import Journal
from lineside.journal.search import Search
from lineside.synthetic.bolts import bolt, joint_design
from lineside.teaching.standing import about_curves
from lineside.teaching.steps import Teacher
from lineside.teaching.stretch import StretchChoice, read_stretch
from lineside.teaching.subjects import Subject
from tests.support.journals import writing
from tests.support.rig import lineside
from tests.teaching.conftest import RECORDING, bolts
from tests.teaching.plant import OWN_SHARE, Plant

SUBJECT = Subject("op10", "tool", "7")


class WrittenLine:
    def __init__(self, journal):
        self.journal = journal

    def label(self, labels):
        for label in labels:
            self.journal.tell("op10", label)


def stretch_of(journal):
    with Journal(journal.data) as read:
        return read_stretch(Search(read), SUBJECT, StretchChoice())


def teacher_of(journal):
    return Teacher(config.load(journal.data.parent / "line.toml"), WrittenLine(journal), SUBJECT, "A")


def test_a_curve_that_is_put_back_has_its_earlier_label_again(tmp_path):
    with writing(tmp_path, RECORDING) as journal:
        cracked, cleared, _ = (journal.tell("op10", one) for one in bolts(3))
        for seq, label in ((cracked, "cracked"), (cleared, "cracked"), (cleared, "")):
            journal.tell("op10", Label(by="B", record_seq=seq, label=label))
        teacher = teacher_of(journal)
        for _ in range(2):
            teacher.strike_out(stretch_of(journal).curves)
        assert f"Record {cracked} is labelled cracked again" in teacher.put_back(stretch_of(journal).curves)
        assert [curve.label for curve in stretch_of(journal).curves] == ["cracked", "", ""]


def test_accepting_leaves_out_a_scrapped_part(tmp_path):
    with writing(tmp_path, RECORDING.replace('"tool" }]', '"tool", model = "shipped:tightening.onnx" }]')) as journal:
        scrapped, _ = (journal.tell("op10", one) for one in bolts(2, "cross-thread"))
        journal.tell("op10", Decision(by="B", reason="stripped", fate="scrapped", visit=scrapped))
        said = teacher_of(journal).accept_alarms(stretch_of(journal), "new oil")
        assert "Left out: 1 with an alarm, on a part that was scrapped." in said
        assert [curve.label for curve in stretch_of(journal).curves] == ["", "good"]


def test_the_count_that_is_needed_is_given_for_positions_that_are_alike_and_that_differ(tmp_path):
    with writing(tmp_path, RECORDING) as journal:
        journal.tell("op10", *(replace(one, position=str(1 + place % 2)) for place, one in enumerate(bolts(32))))
        said = " ".join(about_curves(stretch_of(journal)))
    assert "enough only if its 2 positions are alike" in said and "8 more: 4 at position 1, 4 at position 2" in said


def test_a_position_that_varies_too_much_is_not_told_to_get_a_position_of_its_own(tmp_path):
    rng = np.random.default_rng(0)
    mixed = [bolt(rng, None, joint_design(place % 6)) for place in range(60)]
    with writing(tmp_path, RECORDING) as journal:
        journal.tell("op10", *(replace(one, source="tool", program="7", position="1") for one in mixed))
    said = lineside("teach", tmp_path / "line.toml", "train", **OWN_SHARE).stdout
    assert "differ so much among themselves" in said and "all of one position" in said


def test_a_model_of_a_disowned_curve_is_not_fit_and_comes_back_from_a_backup(rig):
    plant = Plant(rig, ", false_alarm_every = 5000")
    struck, cracked, *_ = (entry.seq for entry, _ in plant.tighten(32))
    plant.teach("strike", struck)
    assert "1 false alarm in 5,000" in plant.teach("train")
    assert "Fit to use" in plant.teach()
    plant.daemon.command("label", cracked, "cracked")
    assert f"labelled as a fault ({cracked}), so train again" in plant.teach("activate", status=2)
    assert plant.daemon.status().stations["op10"].only_recorded
    plant.teach("activate", "--anyway")
    station = plant.daemon.status().stations["op10"]
    assert not station.only_recorded and station.lamp.yellow == "off" and not station.lamp.green
    assert "Model 1 is not fit to use" in plant.teach()

    data, backup = plant.daemon.data, rig.folder / "backup.sqlite3"
    in_force = read_taught(data).in_force()
    lineside("backup", data, backup)

    def restore():
        plant.daemon.lose_power()
        shutil.rmtree(data)
        data.mkdir()
        shutil.copy(backup, data / "journal.sqlite3")

    restore()
    plant.daemon.start().device("tool")
    assert read_taught(data).in_force() == in_force
    assert plant.said_of_a_bolt("cross-thread")[0] == "nok"
    assert "only recorded: the PLC gets OK on the controller's word" in plant.teach("rollback")

    restore()
    with contextlib.closing(sqlite3.connect(data / "journal.sqlite3")) as db, db:
        db.execute("DELETE FROM files WHERE sha256 = ?", [in_force[0].sha256])
    assert "cannot be brought back" in lineside("run", plant.daemon.config, status=2).stderr


def test_a_box_that_was_never_taught_starts_with_a_damaged_journal(rig, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/journal.sqlite3").write_bytes(b"not a journal" * 1000)
    [station] = rig.daemon(RECORDING).status().stations.values()
    assert [alarm.finding.label for alarm in station.latched] == ["damaged"]
