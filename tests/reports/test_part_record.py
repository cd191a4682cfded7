"""A part's record, against parts that the test has scripted."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

from lineside.core import events
from lineside.core.errors import UserError
from lineside.core.records import Outcome
from lineside.reports.part_record import record_sheet
from lineside.reports.printing.blocks import Banner
from lineside.reports.printing.page import as_html
from lineside.reports.printing.text import as_text
from lineside.synthetic import bolts
from tests.support.journals import released, two_stations
from tests.support.rig import lineside
from tests.support.shifts import MINUTE, assembly, plant_in
from tests.support.stations import bolt, loosening, reading

pytestmark = pytest.mark.usefixtures("in_berlin")


def banner(record):
    return next(block for block in record_sheet(record).blocks if isinstance(block, Banner))


def test_a_part_with_sixty_bolts_shows_all_and_opens_with_the_bad_one(tmp_path):
    with plant_in(tmp_path, assembly(bolts=60)) as plant:
        plant.build("WH-27A-004711", peaks_nm=[20.0] + [40.0] * 59)
        record = plant.record("wh-27a-004711")
        with pytest.raises(UserError, match="These have it in their serial number: WH-27A-004711"):
            plant.record("4711")
    [visit] = record.visits
    assert [one.position for one in visit.operations if one.curve] == [str(n) for n in range(1, 61)]
    assert banner(record) == Banner(
        "bad", "OP10: rejected", ["Nutrunner, position 1: peak torque 20 Nm is below the limit of 36"]
    )
    assert as_html(record_sheet(record)).count("<figure") == 60


def test_it_has_each_attempt_with_the_limits_of_its_moment_what_the_plc_was_told_and_who_did_what(tmp_path):
    with plant_in(tmp_path) as plant:
        plant.arrive("P")
        bad = plant.tighten(20, ok=False)
        plant.wait(30).tell(events.Ack(by="Olga", cause="cross-thread"))
        plant.loosen()
        plant.tighten()
        plant.measure(12.0504)
        plant.tell(events.Cancelled(source="bore", channel="value"), events.Ack(by="Olga"))
        plant.wait(MINUTE).journal.configure(assembly(high=12.5), "reload", by="Émile")
        plant.measure(12.06)
        plant.wait(2 * MINUTE).tell(events.PartTimeout())  # its second bolt is missing
        plant.wait(10).tell(events.Ack(by="Omar", cause="ran out of bolts"))
        plant.tell(events.Bypass(by="Émile", reason="let it through", duration_s=MINUTE))
        plant.build("OTHER")
        plant.tell(events.BypassEnded(by="Émile"), events.Bypass(by="Émile", reason="later", duration_s=MINUTE))
        plant.tell(events.BypassEnded(), events.Label(by="Émile", record_seq=bad, label="cross-thread"))
        plant.wait(24 * 60 * MINUTE).arrive("p")
        plant.tighten()
        record = plant.record("P")
    first, second = record.visits
    assert [(one.kind, one.position, one.attempt, one.cancelled) for one in first.operations] == [
        ("tightening", "1", 1, False),
        ("loosening", "1", 0, False),
        ("tightening", "1", 2, False),
        ("reading", "1", 1, True),
        ("reading", "1", 2, False),
    ]
    assert [(one.values[0].value, one.values[0].high) for one in first.operations[3:]] == [
        (12.0504, 12.05),
        (12.06, 12.5),
    ]
    assert [setup.brought_in for setup in first.in_force][1:] == ["Émile (reload)"]
    told = [verdict.plc for verdict in first.verdicts if verdict.plc]
    assert (told[0], told[-1], second.verdicts[-1].plc) == ("nok", "unjudged", "ok")
    assert [(alarm.finding.label, alarm.acknowledged.by) for alarm in first.alarms] == [
        ("", "Olga"),
        ("high", "Olga"),
        ("missing", "Omar"),
    ]
    assert [(label.event.record_seq, label.event.by) for label in first.labels] == [(bad, "Émile")]
    assert ([bypass.reason for bypass in first.bypasses], second.bypasses) == (["let it through"], [])
    assert (banner(record).tone, banner(record).headline) == ("good", "OP10: passed after rework")
    text = as_text(record_sheet(record))
    for words in ("12.0504 mm (11.95 to 12.05)", "NOK, then cancelled", 'was told "not judged"', "Omar"):
        assert words in text


def test_a_part_that_is_still_there_or_was_decided_on_never_reads_as_plainly_good(tmp_path):
    with plant_in(tmp_path) as plant:
        plant.decide("released", "HELD", plant.build("HELD", 12.2), "Émile", "concession 12")
        plant.decide("scrapped", "DROPPED", plant.build("DROPPED"))
        plant.tell(events.ChallengeStarted(by="Olga", expected="ok"))
        plant.build("MASTER")
        plant.arrive("OPEN")
        plant.tighten()
        said = {name: banner(plant.record(name)) for name in ("HELD", "DROPPED", "MASTER", "OPEN")}
        assert "Émile: concession 12" in as_text(record_sheet(plant.record("HELD")))
    assert [(one.tone, one.headline) for one in said.values()] == [
        ("doubt", "OP10: released by a person"),
        ("bad", "OP10: scrapped"),
        ("doubt", "OP10: a challenge part, never to be shipped"),
        ("doubt", "OP10: no verdict yet"),
    ]


def test_a_part_without_a_name_is_found_by_its_visit_or_by_any_of_its_records(tmp_path):
    with plant_in(tmp_path) as plant:
        visit = plant.build("", 12.2)
        plant.build("")
        record = plant.record(visit=visit)
        assert plant.record(visit=record.visits[0].operations[1].seq) == record
        with pytest.raises(UserError, match="no part or record with the number 1"):
            plant.record(visit=1)
    assert (record.serial, len(record.visits[0].operations), len(record.visits[0].alarms)) == ("", 3, 1)


def test_records_that_stand_alone_are_gathered_by_station_and_the_worst_stands(tmp_path):
    with plant_in(tmp_path, two_stations()) as plant:
        plant.tell(reading(12.2, part="P"), reading(12.0, part="P"))
        plant.tell(bolt(source="nutrunner", part="P"), loosening(source="nutrunner", part="P"), station="op20")
        record = plant.record("P")
    assert [(visit.station, len(visit.operations)) for visit in record.visits] == [("op10", 2), ("op20", 2)]
    assert banner(record).headline == "OP10: rejected; OP20: passed, not fully judged"


def test_a_curve_comes_with_the_model_that_judged_it_and_its_good_band(tmp_path):
    model = '{ kind = "tightening", source = "nutrunner", model = "shipped:tightening.onnx" }'
    curve = replace(bolts.bolt(np.random.default_rng(0)), source="nutrunner", program="1", controller=Outcome.OK)
    with plant_in(tmp_path, assembly(checks=model)) as plant:
        plant.arrive("<b>P</b>")
        plant.tell(curve)
        record = plant.record("<b>P</b>")
        sha256 = plant.journal.line.models["shipped:tightening.onnx"].sha256
    [visit] = record.visits
    [facts], drawn = visit.in_force[0].models, visit.operations[0].curve
    assert (facts.sha256, "simulated" in facts.trained_on) == (sha256, True)
    assert max(drawn.torque_nm) == curve.torque_nm.max() and len(drawn.band[0]) > 0
    assert "<b>P" not in as_html(record_sheet(record))


def test_the_command_reads_a_journal_of_format_1(tmp_path):
    data = released("format-1", tmp_path)
    record = json.loads(lineside("report", "part", data, "a1", "--json").stdout)
    [visit] = record["visits"]
    assert [(one["outcome"], bool(one["curve"]["band"])) for one in visit["operations"]] == [
        ("ok", True),
        ("nok", True),
    ]
    assert [value["high"] for value in visit["operations"][0]["values"] if value["high"]] == [48]
    assert (visit["alarms"][0]["acknowledged"]["by"], visit["labels"][0]["event"]["label"]) == ("operator", "oil")
    assert "Wheel bolts: rejected" in lineside("report", "part", data, "--number", 30).stdout
    assert "either its serial number" in lineside("report", "part", data, status=2).stderr


def test_a_bad_part_that_a_bypass_let_through_is_not_taken_for_held(tmp_path):
    with plant_in(tmp_path) as plant:
        plant.build("BEFORE", 12.2)
        plant.build("WAITING", 12.2)
        plant.tell(events.Bypass(by="Ben", reason="jam", duration_s=600))
        plant.build("GOOD")
        plant.arrive("UNTOUCHED")
        plant.build("LAST")
        names = ("BEFORE", "WAITING", "GOOD", "UNTOUCHED")
        texts = [as_text(record_sheet(plant.record(name))) for name in names]
    assert ["may have left as it is" in text for text in texts] == [False, True, False, True]
    assert "held" not in texts[-1]
