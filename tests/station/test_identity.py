"""Whose a record is."""

import pytest

from lineside.core.events import Health, PartGone, PartOpened, PartTimeout, WorkBegun
from tests.support.stations import Bench, bolt, limits, loosening, reading

TOOL, BORE = limits("tool", 35, 45), limits("bore")
BEGUN = WorkBegun(source="tool", ticket="1")


def down(device, **more):
    return Health(device=device, up=False, reason="unplugged", **more)


def up(device):
    return Health(device=device, up=True)


def outcomes(bench):
    return [(closed.part, closed.outcome) for closed in bench.parts()]


@pytest.fixture
def counted():
    return Bench(TOOL, settings='plc = "line"\nexpects = { tool = 1 }\nsources = ["scan"]\nno_name = ["NO VIN"]')


@pytest.fixture
def scanned():
    return Bench(TOOL, BORE, settings='expects = { tool = 2, bore = 1 }\nsources = ["scan"]')


def test_a_late_curve_belongs_to_the_part_that_was_there_when_its_result_came(counted):
    assert counted.plc(PartOpened(counter=1, part="A"), BEGUN, PartOpened(counter=2), bolt(begun=("1",))) is None
    assert [(closed.part, closed.outcome, closed.plc) for closed in counted.parts()] == [("A", "ok", None)]
    assert counted.lamp() == "dark"


def test_work_that_began_before_any_part_is_no_parts(counted):
    assert counted.plc(BEGUN, PartOpened(counter=1), bolt(begun=("1",))) is None


def test_an_ok_is_withdrawn_while_more_work_is_on_its_way(counted):
    assert [counted.plc(PartOpened(counter=1), bolt()), counted.plc(BEGUN)] == ["ok", None]


def test_a_slow_curve_does_not_spoil_a_part_when_the_next_is_scanned(scanned):
    scanned.tell(PartOpened(part="A"), reading(1.5), bolt(), BEGUN, PartOpened(part="B"), bolt(begun=("1",)))
    assert (outcomes(scanned), scanned.station.status().latched) == ([("A", "ok")], [])


@pytest.mark.parametrize("naming", [[PartOpened(part="B"), bolt()], [bolt(part="B")]])
def test_two_names_make_the_part_unjudged_and_the_reason_shows_both(counted, naming):
    assert counted.plc(PartOpened(counter=1, part="A"), *naming) == "unjudged"
    assert outcomes(counted) == [("A", "unjudged")]
    assert {"A", "B,"} <= set(counted.parts()[0].findings[0].reason.split())


def test_a_stale_name_from_the_controller_gives_a_rejected_part_no_ok(counted):
    counted.tell(PartOpened(counter=1), bolt(ok=False, part="A"))
    assert [counted.plc(PartOpened(counter=n), bolt(part="A")) for n in (2, 3)] == ["unjudged", "unjudged"]
    assert counted.plc(PartOpened(counter=4), loosening(part="A"), bolt(part="A")) == "ok"


def test_a_stale_name_does_not_merge_two_parts(scanned):
    assert scanned.lamp(*[bolt(part="A")] * 4, reading(1.5)) == "red"


def test_the_controller_against_the_scanner(scanned):
    scanned.tell(PartOpened(part="B"), bolt(part="A"), bolt(part="A"), reading(1.5))
    assert outcomes(scanned) == [("B", "unjudged")]


@pytest.mark.parametrize("name", ["No BCode", "   ", "000000", "no vin", "sn-1", ""])
def test_a_filler_is_no_name(counted, name):
    assert (counted.tell(PartOpened(counter=1, part="SN-1"), bolt(part=name)).part, counted.plc()) == ("SN-1", "ok")


def test_a_long_name_is_the_same_as_the_controllers_cut_one(counted):
    assert counted.plc(PartOpened(counter=1, part="A" * 30), bolt(part="A" * 25)) == "ok"


def test_the_next_part_may_be_scanned_before_the_plc_counts_it(counted):
    assert counted.plc(PartOpened(counter=1), bolt(), PartOpened(part="B")) == "ok"
    assert counted.tell(PartOpened(counter=2), bolt()).part == "B"


def test_work_after_another_scan_is_in_doubt_while_the_counter_stands(counted):
    assert counted.plc(PartOpened(counter=1), bolt(), loosening(), PartOpened(part="B"), bolt()) == "unjudged"


@pytest.mark.parametrize("device", ["tool", "bore", "scan"])
def test_an_outage_makes_an_open_part_unjudged(scanned, device):
    verdict = scanned.tell(PartOpened(part="A"), bolt(), bolt(), down(device), up(device), reading(1.5))
    assert (verdict.outcome, outcomes(scanned)) == ("unjudged", [("A", "unjudged")])
    scanned.tell(PartOpened(part="A"), bolt(), bolt(), reading(1.5))
    assert outcomes(scanned)[1:] == [("A", "ok")]


def test_an_overdue_curve_is_no_outage(scanned):
    scanned.tell(PartOpened(part="A"), bolt(), down("tool", heard=True), up("tool"), bolt(), reading(1.5))
    assert outcomes(scanned) == [("A", "ok")]


def test_a_counter_proves_that_it_is_still_the_same_part(counted):
    assert counted.plc(PartOpened(counter=1), down("tool"), up("tool"), bolt(late=True)) == "ok"


@pytest.mark.parametrize("late", [False, True])
def test_work_from_an_outage_does_not_pass_the_next_part(counted, late):
    counted.tell(PartOpened(counter=1), down("tool"), PartOpened(counter=2), up("tool"), bolt(late=late))
    assert counted.plc() == "unjudged"


def test_work_while_the_plc_is_unheard_counts_only_if_the_counter_has_stood(counted):
    assert [counted.plc(PartOpened(counter=1), down("line"), bolt()), counted.plc(up("line"))] == [None, "ok"]
    counted.tell(PartOpened(counter=2, part="B"), down("line"), bolt(), PartOpened(counter=3), up("line"))
    assert outcomes(counted)[1] == ("B", "unjudged")


def test_after_a_restart_of_the_plc_no_work_joins_the_old_part(counted):
    assert counted.plc(PartOpened(counter=1, part="A"), PartGone(), bolt(), PartTimeout()) == "unjudged"
    assert outcomes(counted)[0] == ("A", "unjudged")


def test_a_counter_that_has_stopped_does_not_make_one_part_grow_for_ever(counted):
    counted.tell(PartOpened(counter=1), *[bolt()] * 1200)
    assert counted.plc() != "ok"
    assert max(len(closed.record_seqs) for closed in counted.parts()) < 1100


def test_work_that_names_its_part_only_after_it_has_left_is_remembered():
    bench = Bench(TOOL, settings='plc = "line"\nexpects = { tool = 2 }')
    bench.tell(PartOpened(counter=1), bolt(part="A"), PartOpened(counter=2), bolt(part="B"), bolt(part="B"))
    bench.tell(PartOpened(counter=3), BEGUN, PartOpened(counter=4), loosening(part="A", begun=("1",)))
    bench.tell(bolt(part="C"), bolt(part="C"), PartOpened(counter=5))
    assert [bench.plc(bolt(part="A")), bench.plc(bolt(part="A"))] == [None, "ok"]


def test_a_part_leaves_with_the_plc_that_counted_it(counted):
    counted.tell(PartOpened(counter=1, part="A"), bolt())
    after = counted.then(TOOL, settings="latch = false")
    assert [after.lamp(bolt(peak_nm=nm)) for nm in (40, 50, 40)] == ["green", "red", "green"]


def test_a_rejected_part_that_is_taken_off_unfinished_raises_no_second_alarm(scanned):
    scanned.tell(PartOpened(part="A"), bolt(ok=False), PartOpened(part="B"))
    assert [alarm.finding.check for alarm in scanned.station.status().latched] == ["controller"]
    assert [finding.label for finding in scanned.parts()[0].findings] == ["missing"]
