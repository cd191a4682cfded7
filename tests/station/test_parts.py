"""What a part needs, and what holds it."""

import pytest

from lineside.core.events import Ack, Bypass, BypassEnded, Decision, Idle, PartOpened, PartTimeout, WaitEnded
from lineside.core.records import Reading
from tests.support.stations import Bench, bolt, limits, loosening, reading

TOOL, BORE = limits("tool", 35, 45), limits("bore")
BORE_BY_PROGRAM = limits("bore", more='programs."7" = { low = 5, high = 6 }')
SIDES = [limits("mux", more=f'channel = "{side}"') for side in ("left", "right")]
FIRST, SECOND = PartOpened(counter=1, part="A"), PartOpened(counter=2, part="B")
ACK = Ack(by="operator")


def with_plc(*checks, settings=""):
    return Bench(*checks, settings=f'plc = "line"\n{settings}')


def outcomes(bench):
    return [(closed.part, closed.outcome) for closed in bench.parts()]


@pytest.fixture
def bench():
    return Bench(BORE, TOOL, settings="expects = { tool = 2, bore = 1 }")


def test_a_part_is_as_bad_as_its_worst_record_and_its_name_ends_with_it(bench):
    assert bench.tell(PartOpened(part="A"), bolt(peak_nm=50), bolt(), reading(1.5)).part == "A"
    assert bench.tell(bolt(), bolt(), reading(1.5)).part == ""
    assert outcomes(bench) == [("A", "nok"), ("", "ok")]


@pytest.mark.parametrize("ending", [PartTimeout(), PartOpened(part="B"), bolt(part="B")])
def test_a_missing_record_makes_the_part_unjudged(bench, ending):
    assert bench.lamp(bolt(part="A"), reading(1.5), ending) == "flashing yellow"
    assert outcomes(bench) == [("A", "unjudged")]
    assert "1 of 2 from tool" in bench.parts()[0].findings[0].reason


def test_without_expects_a_scan_names_one_record():
    bench = Bench(BORE)
    assert bench.tell(PartOpened(part="A"), PartOpened(part="A"), reading(1.5)).part == "A"
    assert bench.tell(reading(1.5)).part == ""
    assert outcomes(bench) == [("A", "ok")]


def test_while_the_counter_stands_later_work_changes_the_verdict_both_ways():
    bench = with_plc(TOOL, settings="expects = { tool = 2 }")
    events = [FIRST, bolt(), bolt(), loosening(), bolt(ok=False), loosening(), bolt(), SECOND]
    assert [bench.plc(event) for event in events] == [None, None, "ok", None, "nok", None, "ok", None]
    assert [(closed.plc, closed.attempts, closed.reworked) for closed in bench.parts()] == [("ok", 3, True)]


def test_work_that_comes_after_the_time_out_still_completes_the_plcs_part():
    bench = with_plc(BORE)
    assert [bench.plc(FIRST, PartTimeout()), bench.plc(reading(1.5))] == ["unjudged", "ok"]


@pytest.mark.parametrize(
    ("more", "lamp", "verdict"),
    [
        ("", "red", "nok"),
        ("interlock = false", "red", "ok"),
        ('severity = "warn"', "yellow", "ok"),
        ('severity = "warn", interlock = true', "yellow", "nok"),
        ("shadow = true", "flashing yellow", "ok"),
    ],
)
def test_the_release_table(more, lamp, verdict):
    bench = with_plc(limits("bore", more=more))
    assert (bench.plc(FIRST, reading(3.0)), bench.lamp()) == (verdict, lamp)


def test_red_from_a_learned_check_holds_a_part_by_default():
    bench = with_plc('{ kind = "spc", source = "bore", mean = 1.5, sigma = 0.1, severity = "nok" }')
    assert (bench.plc(FIRST, reading(3.0)), bench.lamp()) == ("nok", "red")


@pytest.mark.parametrize("kind", ["tightening", "pattern"])
def test_a_check_that_has_no_model_or_is_learning_holds_nothing_but_the_controller_does(kind):
    bench = with_plc(f'{{ kind = "{kind}", source = "tool" }}', settings="expects = { tool = 1 }")
    assert (bench.plc(FIRST, bolt()), bench.lamp()) == ("ok", "flashing yellow")
    assert bench.plc(SECOND, bolt(ok=False)) == "nok"


def test_the_controllers_nok_holds_a_part_that_does_not_expect_it():
    bench = with_plc(BORE, settings='expects = { bore = 1 }\nsources = ["tool"]')
    assert bench.plc(FIRST, bolt(ok=False), reading(1.5)) == "nok"


def test_a_bypass_leaves_the_verdict_true():
    bench = with_plc(TOOL)
    verdict = bench.tell(Bypass(by="lead", reason="trial", duration_s=60), FIRST, bolt(peak_nm=50))
    assert (verdict.bypassed, bench.station.signals().bypassed, bench.plc()) == (True, True, "nok")
    assert bench.plc(BypassEnded()) == "nok"


@pytest.mark.parametrize("settings", ["", "expects = { mux = 1 }", "expects = { mux = 2 }"])
def test_every_checked_channel_is_needed_in_one_line_or_in_several(settings):
    bench = with_plc(*SIDES, settings=settings)
    left, right = reading(1.5, "mux", "left"), reading(1.5, "mux", "right")
    assert bench.plc(FIRST, left, right) == "ok"
    assert (bench.plc(SECOND, left, left), bench.lamp() == "green") in [(None, False), ("unjudged", False)]
    both = Reading(source="mux", values={"left": 1.5, "right": 1.5})
    assert bench.plc(PartOpened(counter=3), *[both] * (2 if "2" in settings else 1)) == "ok"


def test_a_checked_source_is_needed_unless_it_is_sampled():
    needed = with_plc(TOOL, BORE, settings="expects = { tool = 1 }")
    sampled = with_plc(TOOL, BORE, settings='expects = { tool = 1 }\nsampled = ["bore"]')
    assert [needed.plc(FIRST, bolt()), needed.plc(reading(1.5))] == [None, "ok"]
    assert [sampled.plc(FIRST, bolt()), sampled.plc(reading(3.0))] == ["ok", "nok"]


def test_more_work_than_the_plan_has_holds_the_part():
    bench = with_plc(TOOL, BORE, settings="expects = { tool = 1, bore = 1 }")
    assert bench.plc(FIRST, bolt(), reading(1.5), bolt()) == "nok"
    assert bench.plc(SECOND, bolt(), reading(1.5), reading(1.5)) == "unjudged"


def test_measuring_until_it_is_good_does_not_pass_a_part_but_a_garbled_line_is_measured_again():
    bench = with_plc(BORE)
    assert bench.plc(FIRST, reading(3.0), ACK, reading(1.5)) == "nok"
    assert [bench.plc(SECOND, Reading(source="bore", fault="garbage")), bench.plc(reading(1.5))] == ["unjudged", "ok"]


@pytest.mark.parametrize("bore_first", [False, True])
@pytest.mark.parametrize(("value", "verdict"), [(1.5, "nok"), (5.5, "ok")])
def test_a_reading_is_judged_by_its_parts_program_and_waits_for_it(bore_first, value, verdict):
    bench = with_plc(TOOL, BORE_BY_PROGRAM, settings="expects = { tool = 1, bore = 1 }")
    bench.tell(FIRST, bolt(program="1"), reading(1.5))
    work = [bolt(program="7"), reading(value)]
    assert bench.plc(SECOND, *(work[::-1] if bore_first else work)) == verdict
    assert [(e.verdict.program, e.verdict.outcome) for e in bench.said(WaitEnded)] == [("7", verdict)] * bore_first


def test_a_reading_is_measured_again_when_the_program_it_was_judged_by_turns_out_wrong():
    bench = with_plc(TOOL, BORE_BY_PROGRAM, settings="expects = { tool = 1, bore = 1 }")
    assert bench.plc(FIRST, bolt(program="1"), reading(1.5), loosening(), bolt(program="7")) == "unjudged"
    assert bench.plc(reading(5.5)) == "ok"


def test_a_reading_whose_program_is_never_named_is_not_judged():
    bench = with_plc(BORE_BY_PROGRAM)
    assert bench.plc(FIRST, reading(1.5)) == "unjudged"
    assert bench.plc(PartOpened(counter=2, variant="7"), reading(5.5)) == "ok"


def test_without_parts_a_reading_takes_the_running_program():
    bench = Bench(TOOL, BORE_BY_PROGRAM)
    assert bench.lamp(reading(1.5)) == "dark"
    assert bench.lamp(bolt(program="7")) == "red"
    assert bench.tell(reading(5.5)).outcome == "ok"


def test_a_joined_check_with_a_model_for_each_program_waits_for_the_record_that_names_it():
    check = '{ kind = "multivariate", sources = ["bore", "tool"], programs."7".model = "shipped:multivariate.onnx" }'
    bench = Bench(check, settings="expects = { tool = 1, bore = 1 }")
    assert [finding.label for finding in bench.tell(reading(1.5)).findings] == ["waiting"]


PLANS = """
plans.1 = { bolts = [{ program = 1, count = 2 }], serial = "S.*" }
plans.2 = { bolts = [{ position = "hub", program = 2 }, { position = "cap", program = [3, 13] }], readings.bore = 0 }
"""


@pytest.mark.parametrize(
    ("opened", "work", "verdict"),
    [
        ({"variant": "2"}, [bolt(program="2"), bolt(program="13")], "ok"),
        ({"variant": "2"}, [bolt(program="1"), bolt(program="1")], "nok"),
        ({"variant": "9"}, [bolt(program="2"), bolt(program="3")], "unjudged"),
        ({"part": "S1"}, [bolt(program="1"), bolt(program="1"), reading(1.5)], "ok"),
        ({"part": "S1"}, [bolt(program="1"), bolt(program="1")], None),
        ({"part": "S1"}, [bolt(program="2"), bolt(program="3")], "nok"),
        ({}, [reading(1.5), bolt(program="1"), bolt(program="1")], "ok"),
        ({}, [bolt(program="2"), bolt(program="2")], "nok"),
        ({}, [bolt(program="2"), bolt(program="2"), loosening(), bolt(program="3")], "ok"),
    ],
)
def test_the_plc_the_serial_number_or_the_first_program_names_the_plan(opened, work, verdict):
    assert with_plc(TOOL, BORE, settings=PLANS).plc(PartOpened(counter=1, **opened), *work) == verdict


def test_limits_go_by_position():
    bench = with_plc(limits("tool", 35, 45, "positions.cap = { low = 8, high = 12 }"), settings=PLANS)
    verdict = bench.tell(PartOpened(counter=1, variant="2"), bolt(program="2"), bolt(peak_nm=10, program="3"))
    assert (verdict.position, bench.plc()) == ("cap", "ok")
    assert bench.plc(PartOpened(counter=2, variant="2"), bolt(program="2"), bolt(program="3")) == "nok"


def test_each_position_can_have_its_own_baseline_which_rework_does_not_enter():
    bench = with_plc('{ kind = "pattern", source = "tool", by_position = true }', settings="expects = { tool = 2 }")
    bench.tell(FIRST, bolt(), bolt(ok=False), loosening(), bolt(), SECOND, bolt(), bolt(), bolt())
    learned = bench.station.status().checks[0].positions[""]
    assert learned["2"]["parts_needed"] == learned["1"]["parts_needed"] + 1
    fresh = with_plc('{ kind = "pattern", source = "tool" }')
    fresh.tell(FIRST, bolt())
    assert learned["2"]["parts_needed"] == fresh.station.status().checks[0].programs[""]["parts_needed"]


@pytest.mark.parametrize("settings", ["latch = false", "latch = true"])
def test_a_bad_part_is_never_green(settings):
    bench = Bench(TOOL, settings=f"expects = {{ tool = 3 }}\n{settings}")
    assert [bench.lamp(bolt(ok=False), bolt()), bench.lamp(ACK, bolt()), bench.lamp(bolt())] == ["red", "dark", "green"]


def test_a_part_that_has_only_arrived_is_not_green():
    bench = with_plc(BORE)
    assert [bench.lamp(FIRST, reading(1.5)), bench.lamp(SECOND)] == ["green", "dark"]


def test_a_live_tool_does_not_keep_a_dead_gauge_green():
    bench = Bench(TOOL, BORE, settings="idle_after_s = { bore = 30 }")
    assert {timer.event.source: timer.after_s for timer in bench.station.timers()} == {"tool": 300, "bore": 30}
    assert [bench.lamp(Idle(source="bore"), bolt()), bench.lamp(reading(1.5))] == ["dark", "green"]
    sampled = Bench(TOOL, BORE, settings='sampled = ["bore"]')
    assert [timer.event.source for timer in sampled.station.timers()] == ["tool"]


def decide(bench, fate, name=""):
    part = bench.station.find_part(name=name)
    return Decision(by="Ann", reason="looked at it", fate=fate, part=part.name, visit=part.visit)


def test_a_person_releases_one_part_and_its_findings_stay():
    bench = with_plc(TOOL, settings="expects = { tool = 1 }")
    bench.tell(FIRST, bolt(peak_nm=50))
    assert (bench.plc(decide(bench, "released")), bench.lamp()) == ("ok", "red")
    assert [(closed.outcome, closed.plc, closed.released_by) for closed in bench.parts()] == [("nok", "ok", "Ann")]
    assert bench.plc(loosening()) is None
    assert bench.plc(SECOND, bolt(peak_nm=50)) == "nok"


def test_a_part_that_is_released_after_it_has_left_passes_once():
    bench = with_plc(TOOL, settings="expects = { tool = 1 }")
    bench.tell(FIRST, bolt(ok=False), SECOND, bolt())
    assert bench.plc(decide(bench, "released", "a"), PartOpened(counter=3, part="A")) == "ok"
    assert bench.plc(PartOpened(counter=4, part="A")) == "nok"


def test_a_scrapped_part_stays_scrapped_until_that_is_corrected():
    bench = with_plc(BORE)
    bench.tell(FIRST, reading(3.0))
    assert bench.plc(decide(bench, "scrapped"), PartOpened(counter=2, part="A"), reading(1.5)) == "nok"
    assert bench.plc(decide(bench, "undecided")) == "ok"


def test_the_operator_is_not_told_to_do_what_cannot_free_the_part():
    measured_twice = with_plc(BORE, settings="expects = { bore = 1 }")
    assert measured_twice.plc(FIRST, reading(1.5), reading(1.5), reading(1.5)) == "unjudged"
    assert measured_twice.station.status().part.next_step.startswith("There is a reading too many.")

    uncounted = with_plc(BORE, settings="expects = { bore = 1 }")
    assert uncounted.plc(reading(1.5)) is None
    assert uncounted.station.status().part.next_step.startswith("The PLC has not counted this part")


def test_the_operator_is_told_the_positions_and_the_next_step():
    bench = with_plc(TOOL, *SIDES, settings="expects = { tool = 2, mux = 2 }")
    steps = []
    for event in (FIRST, bolt(ok=False), loosening(), bolt(), bolt(), reading(1.5, "mux", "left")):
        bench.tell(event)
        steps.append(bench.station.status().part.next_step)
    assert steps == [
        "Tighten position 1.",
        "Loosen position 1, and tighten it again.",
        "Tighten position 1.",
        "Tighten position 2.",
        "Measure left.",
        "Measure right.",
    ]
    states = [(one.channels or one.position, one.state, one.attempts) for one in bench.station.status().part.positions]
    assert states == [("1", "done", 2), ("2", "done", 1), (["left"], "done", 1), (["right"], "to do", 0)]


@pytest.mark.parametrize(
    ("more", "held"), [("", True), ("interlock = false", False), ('severity = "warn", interlock = true', True)]
)
def test_work_is_held_until_a_person_has_seen_why(more, held):
    bench = Bench(limits("bore", more=more))
    states = []
    for event in (reading(1.5), reading(3.0), Bypass(by="lead", reason="trial", duration_s=60), BypassEnded(), ACK):
        bench.tell(event)
        states.append(bench.station.holds_work())
    assert states == [False, held, False, held, False]
