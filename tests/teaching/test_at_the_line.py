"""`lineside teach` against the real daemon and a simulated controller."""

import re

from tests.support.rig import lineside
from tests.teaching.plant import Plant


def test_from_no_model_through_shadow_to_green_and_back_with_the_other_program_left_alone(rig):
    plant = Plant(rig)
    plant.tighten(12)
    assert "It needs 8 more good curves" in plant.teach()
    assert "needs 8 more" in plant.teach("train", status=2)
    [(crossed, _)] = plant.tighten(1, "cross-thread")
    plant.tighten(28)
    assert f"Least like the rest: records {crossed.seq}" in plant.teach("show")
    assert f"odd: record {crossed.seq}" in (rig.folder / "curves.html").read_text()
    plant.teach("strike", crossed.seq)
    trained = plant.teach("train", "--program", "007", "--by", "Anna")
    assert trained.startswith("Model 1 for program 7. Fit to use.")
    assert "40 good curves: 40 assumed" in trained and "Left out: 1 struck out." in trained
    assert plant.said_of_a_bolt() == ("unjudged", [(False, "unjudged")])

    plant.teach("try")
    assert plant.said_of_a_bolt("cross-thread") == ("unjudged", [(False, "unjudged"), (True, "nok")])
    assert not plant.daemon.status().stations["op10"].lamp.red
    plant.tighten(3)
    assert "Of 4 bolts in shadow it passed 3, and would have made 1 red." in plant.teach()
    plant.controller.tell("program 8")
    untaught = plant.said_of_a_bolt()
    assert untaught == ("unjudged", [(False, "unjudged")])

    # What somebody has half edited is not taken up along with a model.
    written = plant.daemon.config.read_text()
    plant.daemon.config.write_text(written + "stations.op10.latch = false\n")
    running = plant.daemon.status().config
    plant.teach("activate", "--program", 7, "--by", "Anna")
    assert plant.daemon.status().config == running
    plant.daemon.config.write_text(written)
    assert plant.said_of_a_bolt() == untaught and not plant.daemon.status().stations["op10"].latched_count
    plant.controller.tell("program 7")
    assert plant.said_of_a_bolt() == ("ok", [(False, "ok")])

    plant.daemon.lose_power()
    plant.daemon.start().device("tool")
    assert plant.said_of_a_bolt("cross-thread") == ("nok", [(False, "nok")])
    assert "choose with --program from 7, 8" in plant.teach("rollback", status=2)
    plant.teach("rollback", "--program", 7)
    assert plant.said_of_a_bolt() == untaught
    assert "nothing to roll back" in plant.teach("rollback", "--program", 7, status=2)
    changes = " ".join(lineside("report", "changes", plant.daemon.data).stdout.split())
    assert "Anna (teach activate)" in changes and "chosen by Anna" in changes
    assert plant.replays_as_it_ran()


def test_after_a_change_of_process_the_red_bolts_are_learned_only_once_a_person_has_accepted_them(rig):
    plant = Plant(rig, ', model = "shipped:tightening.onnx"')
    plant.tighten(5)
    oily = plant.tighten(30, "oil")
    assert "`lineside teach`" in oily[-1][1].reasons()
    assert "show --since-change --program 7" in plant.teach()
    assert "30 with an alarm that nobody has reviewed" in plant.teach("train", "--since-change", status=2)
    [records] = set(re.findall(r"--records (\S+)", plant.teach("show", "--since-change")))
    assert records == f"{oily[0][0].seq}-{oily[-1][0].seq}"
    plant.tighten(1, "cross-thread")  # which the person has not seen
    assert "say why" in plant.teach("accept", "--records", records, status=2)
    assert "which stretch" in plant.teach("accept", "--reason", "oiled now", status=2)
    plant.teach("accept", "--records", records, "--reason", "oiled now", "--by", "Anna")
    labels = [entry.event for entry, _ in plant.daemon.rows("label")]
    assert [one.record_seq for one in labels] == [entry.seq for entry, _ in oily]
    assert {(one.by, one.label, one.reason) for one in labels} == {("Anna", "good", "oiled now")}

    assert "0 assumed, 30 labelled by people" in plant.teach("train", "--since-change")
    plant.teach("try")
    assert plant.said_of_a_bolt("oil") == ("nok", [(False, "nok"), (True, "ok")])
    assert "Red to the active model, but passed by this one: 1. Are they good?" in plant.teach()
    plant.teach("activate")
    assert [plant.said_of_a_bolt(fault)[0] for fault in ("oil", "cross-thread")] == ["ok", "nok"]
    assert "has changed" not in plant.teach()
    plant.controller.tell("program 8")
    assert plant.said_of_a_bolt()[0] == "ok"  # by the configuration's model, as before
    assert plant.replays_as_it_ran()
