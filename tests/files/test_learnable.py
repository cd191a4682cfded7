"""What training takes from a journal, and what it must never take as good."""

import numpy as np
import pytest
from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.core.events import Cancelled, ChallengeStarted, Label
from lineside.core.records import Outcome, Reading
from lineside.files.dataset import read_labelled
from lineside.files.history import TrainingRange
from lineside.files.learnable import Objection
from lineside.files.options import ReadOptions
from lineside.synthetic.bolts import bolt
from tests.support.journals import two_stations, writing
from tests.support.rig import lineside

TOOL = 'sources.tool = { kind = "open-protocol", host = "127.0.0.1" }\n'
GAUGE = 'sources.bore = { kind = "gauge", format = "mitutoyo", port = "/dev/ttyUSB0" }\n'
RECORDING = TOOL + 'stations.op.checks = [{ kind = "tightening", source = "tool" }]\n'
IN_SHADOW = RECORDING.replace('"tool" }]', '"tool", model = "shipped:tightening.onnx", shadow = true }]')
RNG = np.random.default_rng(3)


def curve(name, fault=None, **fields):
    return replace(bolt(RNG, fault), id=name, source="tool", **fields)


def learned(journal, **options):
    data = read_labelled([journal.data], curves=True, **options)
    names = [record.id for record in data.records]
    return dict(zip(names, data.labels or ["assumed"] * len(names), strict=True))


def label(journal, seq, name):
    journal.tell("op", Label(by="A", record_seq=seq, label=name))


def test_an_alarm_in_shadow_is_left_out_until_a_person_calls_it_good(tmp_path):
    with writing(tmp_path, IN_SHADOW) as journal:
        journal.tell("op", curve("passed"))
        oily = journal.tell("op", curve("oily", "oil"))
        assert learned(journal) == {"passed": "assumed"}
        assert read_labelled([journal.data], curves=True).not_learned == {Objection.ALARM.value: 1}
        assert lineside("export", journal.data, "--format", "labels").stdout.count(",good") == 1
        label(journal, oily, "OK")
        assert learned(journal) == {"passed": "good", "oily": "good"}
        label(journal, oily, "Struck out")
        assert learned(journal) == {"passed": "assumed"}


def test_a_label_counts_even_if_all_are_good_and_the_summary_tells_it_from_an_assumed_one(tmp_path):
    with writing(tmp_path, RECORDING) as journal:
        journal.tell("op", *(curve(str(number)) for number in range(25)))
        journal.tell("op", curve("rejected", controller=Outcome.NOK))
        label(journal, journal.tell("op", curve("overruled", controller=Outcome.NOK)), "ok")
    said = lineside("train", "tightening", journal.data, "--out", tmp_path / "m.onnx").stdout
    assert "Labels that people gave: 'good' (1). Assumed to be good, as nothing speaks against them: 25." in said
    assert "Left out: 1 rejected by the controller." in said


def test_a_plants_own_word_for_good_does_not_turn_the_assumed_ones_into_faults(tmp_path):
    with writing(tmp_path, RECORDING) as journal:
        journal.tell("op", curve("plain"))
        label(journal, journal.tell("op", curve("seen")), "Fine")
        assert learned(journal, good="fine") == {"plain": "fine", "seen": "fine"}


@pytest.mark.parametrize("parts", ["", "stations.op.expects = { tool = 2 }"], ids=["alone", "in parts"])
def test_a_bolt_that_is_loosened_afterwards_is_not_learned(tmp_path, parts):
    with writing(tmp_path, RECORDING + parts, step_s=1) as journal:
        journal.tell("op", curve("stays", part="A"), curve("undone", part="A"))
        until_s = journal.time_s + 0.5
        journal.tell("op", curve("loosening", part="A", operation="loosening"))
        assert list(learned(journal)) == ["stays"]
        assert list(learned(journal, wanted=TrainingRange(until_s=until_s))) == ["stays"]


def test_a_challenge_part_is_learned_only_as_a_named_fault(tmp_path):
    with writing(tmp_path, RECORDING) as journal:
        journal.tell("op", curve("plain"), ChallengeStarted(by="A", expected="nok"))
        master = journal.tell("op", curve("master"))
        for name, expected in (("", ["plain"]), ("good", ["plain"]), ("oil", ["plain", "master"])):
            label(journal, master, name)
            assert list(learned(journal)) == expected


def test_a_cancelled_reading_is_not_learned(tmp_path):
    with writing(tmp_path, two_stations()) as journal:
        journal.tell("op10", *(Reading(source="bore", values={"value": value}) for value in (12.0, 12.01)))
        journal.tell("op10", Cancelled(source="bore", channel="value"))
        data = read_labelled([journal.data], ReadOptions(source="bore"))
    assert [record.values["value"] for record in data.records] == [12.0]
    assert data.not_learned == {Objection.CANCELLED.value: 1}


def test_time_and_program_choose_the_records_and_leading_zeros_do_not_count(tmp_path):
    with writing(tmp_path, RECORDING) as journal:
        journal.tell("op", curve("early", program="7"))
        since_s = journal.time_s + 1
        journal.tell("op", curve("padded", program="007"), curve("other", program="8"), curve("plain", program="7"))
        assert list(learned(journal, wanted=TrainingRange(programs=("07",)))) == ["early", "padded", "plain"]
        wanted = TrainingRange(since_s=since_s, until_s=journal.time_s, programs=("7",))
        assert list(learned(journal, wanted=wanted)) == ["padded"]
    refused = lineside("train", "tightening", journal.data, "--program", 9, "--out", tmp_path / "m.onnx", status=2)
    assert "no record is of that program" in refused.stderr


def test_a_file_has_no_clock_to_choose_by(tmp_path):
    (tmp_path / "rows.csv").write_text("bore\n1\n2\n")
    with pytest.raises(UserError, match="they need a journal"):
        read_labelled([tmp_path / "rows.csv"], wanted=TrainingRange(since_s=1))


def test_an_export_that_is_read_back_leaves_out_alarms_in_shadow_too(tmp_path):
    checks = '{ kind = "limits", source = "bore", high = 12.05, shadow = true }, '
    checks += '{ kind = "pattern", source = "bore", shadow = true }'
    with writing(tmp_path, f"{GAUGE}stations.op.checks = [{checks}]") as journal:
        journal.tell("op", *(Reading(source="bore", values={"value": value}) for value in (12.0, 12.2)))
    lineside("export", journal.data, "--out", tmp_path / "week.csv")
    assert [record.values["value"] for record in read_labelled([tmp_path / "week.csv"]).records] == [12.0]
