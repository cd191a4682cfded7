"""Work that a part has no room for, at a station with no PLC to say whether the part is still there."""

import pytest

from lineside.core.events import Ack, Cancelled, Decision, PartOpened, PartTimeout
from tests.support.stations import Bench, bolt, limits, reading

TOOL, BORE = limits("tool", 35, 45), limits("bore")
GOOD, OVERSIZE, ACK = reading(1.5), reading(3), Ack(by="operator")
WHOLE_PART = (bolt(), bolt(), GOOD)


def scan(name):
    return PartOpened(part=name)


def outcomes(bench):
    return [(closed.part, closed.outcome) for closed in bench.parts()]


@pytest.fixture
def named():
    return Bench(TOOL, BORE, settings="expects = { tool = 1, bore = 1 }")


@pytest.fixture
def scanned():
    return Bench(TOOL, BORE, settings='expects = { tool = 2, bore = 1 }\nsources = ["scan"]')


def test_a_second_reading_does_not_pass_the_next_part(named):
    assert named.lamp(bolt(part="A"), GOOD, GOOD) == "flashing yellow"
    named.tell(ACK, bolt(part="B"), OVERSIZE, bolt(part="C"), GOOD)
    assert outcomes(named) == [("A", "unjudged"), ("B", "nok"), ("C", "ok")]


def test_the_second_reading_can_be_cancelled(named):
    named.tell(bolt(part="A"), GOOD, GOOD)
    assert named.station.status().part.next_step.startswith("There is a reading too many. Cancel it")
    named.tell(Cancelled(source="bore", channel="value"))
    part = named.station.status().part
    assert (part.next_step, [one.state for one in part.positions]) == ("Send the part on.", ["done", "done"])


def test_measuring_a_rejected_bore_again_passes_no_part(named):
    assert named.lamp(bolt(part="A"), OVERSIZE, ACK, GOOD, ACK) == "dark"
    named.tell(bolt(part="B"), PartTimeout())
    assert outcomes(named) == [("A", "nok"), ("B", "unjudged")]


def test_a_line_may_measure_first(named):
    named.tell(GOOD, bolt(part="A"), OVERSIZE, bolt(part="B"), GOOD, bolt(part="C"))
    assert outcomes(named) == [("A", "ok"), ("B", "nok"), ("C", "ok")]


@pytest.mark.parametrize("extra", [bolt(), GOOD, OVERSIZE])
def test_more_work_after_a_scan_holds_the_scanned_part(scanned, extra):
    assert scanned.lamp(scan("A"), *WHOLE_PART, extra) != "green"
    assert outcomes(scanned) == [("A", "unjudged")]
    scanned.tell(scan("B"), *WHOLE_PART)
    assert outcomes(scanned)[0] == ("A", "unjudged") and scanned.station.status().latched


def test_a_whole_good_part_that_missed_its_scan_spoils_nothing(scanned):
    assert scanned.lamp(scan("A"), *WHOLE_PART, *WHOLE_PART) == "green"
    assert outcomes(scanned) == [("A", "ok"), ("", "ok")]


def test_a_scanned_bore_that_was_rejected_is_not_passed_without_a_name():
    bench = Bench(BORE, settings='expects = { bore = 1 }\nsources = ["scan"]')
    assert bench.lamp(scan("A"), OVERSIZE, ACK, GOOD, ACK) == "dark"
    assert outcomes(bench) == [("A", "nok")]


@pytest.mark.parametrize("is_scrapped", [False, True])
def test_a_bad_part_that_is_scanned_and_done_again_is_never_green(scanned, is_scrapped):
    scanned.tell(scan("A"), bolt(ok=False), bolt(), GOOD, scan("B"), *WHOLE_PART)
    if is_scrapped:
        scanned.tell(Decision(by="lead", reason="stripped", fate="scrapped", part="A"))
    scanned.tell(scan("A"))
    assert {scanned.lamp(record, ACK) for record in WHOLE_PART} == {"dark"}
    assert outcomes(scanned)[-1] == ("A", "nok")


def test_a_held_part_is_dark_until_its_repair(scanned):
    scanned.tell(scan("A"), bolt(), GOOD, scan("B"), ACK)
    assert [scanned.lamp(*WHOLE_PART), scanned.lamp(scan("A")), scanned.lamp(bolt())] == ["green", "dark", "green"]


def test_scanning_a_good_part_again_leaves_its_verdict(scanned):
    assert scanned.lamp(scan("A"), *WHOLE_PART, scan("A")) == "dark"
    assert scanned.lamp(scan("B"), *WHOLE_PART, scan("A"), PartTimeout(), scan("C"), *WHOLE_PART) == "green"
    assert outcomes(scanned) == [("A", "ok"), ("B", "ok"), ("C", "ok")]


def test_parts_that_all_carry_one_code_each_need_their_work(scanned):
    scanned.tell(scan("A"), *WHOLE_PART, scan("A"), bolt(), scan("B"))
    assert outcomes(scanned) == [("A", "ok"), ("A", "unjudged")]


def test_a_part_with_a_rejected_bore_comes_back_with_a_second_scan(scanned):
    scanned.tell(scan("A"), OVERSIZE, scan("A"), *WHOLE_PART)
    assert outcomes(scanned) == [("A", "nok"), ("A", "ok")]


def test_extra_work_that_the_controller_names_is_no_new_part():
    bench = Bench(TOOL, BORE, settings='expects = { tool = 1, bore = 1 }\nsources = ["scan"]')
    assert bench.lamp(scan("A"), bolt(part="A"), GOOD, GOOD, bolt(part="A"), ACK) == "dark"
    assert "ok" not in dict(outcomes(bench)).values()
