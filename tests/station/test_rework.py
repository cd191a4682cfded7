"""What undoes work: loosenings, cancelled readings, attempts, and parts that come back."""

from functools import partial

import pytest

from lineside.core.events import Cancelled, PartOpened, ReadingUndone
from tests.support.stations import Bench, bolt, limits, loosening, reading

TOOL, BORE = limits("tool", 35, 45), limits("bore")
A, CANCEL = PartOpened(counter=1, part="A"), Cancelled(source="bore", channel="value")


def station(bolts, more=""):
    return Bench(TOOL, settings=f'plc = "line"\nexpects = {{ tool = {bolts} }}\n{more}')


def played(steps, **fields):
    """Steps: + a good bolt, x one that the controller rejects, ! one that only the box does, - a loosening.

    A digit after it is the batch count.
    """
    makers = {"+": bolt, "x": partial(bolt, ok=False), "!": partial(bolt, peak_nm=50), "-": loosening}
    batch = [{"batch_size": 3, "batch_count": int(step[1])} if step[1:] else {} for step in steps.split()]
    return [makers[step[0]](**counts, **fields) for step, counts in zip(steps.split(), batch, strict=True)]


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ("+ + - +", None),  # the third bolt is untouched
        ("+ x - + +", "ok"),
        ("+ x + +", "nok"),  # the rejected bolt was never undone
        ("+ x + - +", "nok"),  # the loosening undid the latest bolt
        ("+ + + + -", None),  # the second hit was on a bolt of the part, which is now loose
        ("+ + + + - +", "ok"),
        ("- + + +", "ok"),
        ("x - x - + + +", "ok"),
        ("x - x - x - + + +", "nok"),  # a fourth attempt
        ("+1 x1 -1 +2 +3", "ok"),  # a controller that counts only what it accepts
        ("+1 x2 -2 +2 +3", "ok"),  # one that counts rejected bolts too
        ("x3 -3 +1 +2 +3", "ok"),  # its count still stands at the part before
        ("+1 x1 +2 +3", "nok"),
        ("+1 +2 +3 -1 +1", "ok"),
        ("+1 +2 +3 -1 +3", "nok"),
        ("+1 +2 +2", "nok"),
        ("+1 +3", None),
        ("+1 !2 -1 +2 +3", "ok"),  # a controller that counts down
        ("+1 !2 -2 +3 +1", "ok"),  # one that does not, and so runs ahead
        ("+1 x2 -2 x3 -3 +1 +2", "ok"),
        ("+1 !2 -2 x2 -2 +3 +1", "ok"),
        ("+1 !2 -2 +3", None),
        ("+1 !2 -2 +3 +2", "ok"),
        ("+1 +2 +3 -2 +3", "nok"),
    ],
)
def test_bolts_by_order_and_by_batch_count(steps, verdict):
    assert station(3).plc(A, *played(steps)) == verdict


@pytest.mark.parametrize(
    ("setting", "steps", "verdict"),
    [
        ("loosening_counts_down = true", "+1 +2 -1 +2 +3", "ok"),
        ("loosening_counts_down = true", "+1 x1 -1 +2 +3", "ok"),
        ("reports_loosenings = false", "+ x + +", "ok"),
        ("reports_loosenings = false", "+ x +", None),
        ("reports_loosenings = false", "+ + + + +", "nok"),
        ('position_by = "order"', "+1 +2 -2 +3 +1", "ok"),
        ("max_attempts = 1", "x - + + +", "nok"),
    ],
)
def test_settings_for_other_controllers(setting, steps, verdict):
    assert station(3, setting).plc(A, *played(steps)) == verdict


@pytest.mark.parametrize("next_part", ["+2 +3 +1", "+1 +2 +3"])
def test_a_count_that_has_run_ahead_is_followed_into_the_next_part_until_it_is_reset(next_part):
    bench = station(3)
    bench.tell(A, *played("+1 !2 -2 +3 +1"), PartOpened(counter=2))
    assert [bench.tell(step).position for step in played(next_part)] == ["1", "2", "3"]


def test_a_batch_of_another_size_says_nothing_of_positions():
    assert station(2).plc(A, bolt(batch_size=1, batch_count=1), bolt(batch_size=1, batch_count=1)) == "ok"


def test_a_spindle_loosens_and_redoes_its_own_bolt():
    work = [bolt(ok=False, spindle="1"), bolt(spindle="2"), loosening(spindle="1")]
    assert station(2).plc(A, *work, bolt(spindle="1")) == "ok"
    assert station(2).plc(A, *work, bolt(spindle="2")) == "nok"
    assert station(2, 'position_by = "spindle"').plc(A, bolt(spindle="1"), bolt(spindle="1")) == "nok"


def test_a_job_step_is_a_position():
    work = [bolt(ok=False, position="10"), bolt(position="20"), loosening(position="10")]
    assert station(2).plc(A, *work, bolt(position="10")) == "ok"
    assert station(2).plc(A, *work, bolt(position="20")) == "nok"


def test_a_cancelled_reading_is_undone():
    bench = Bench(BORE, settings='plc = "line"')
    assert [bench.plc(A, reading(1.5)), bench.plc(CANCEL), bench.lamp()] == ["ok", None, "dark"]
    assert bench.plc(reading(3.0), CANCEL, reading(1.5)) == "ok"
    assert [undone.record_seq for undone in bench.said(ReadingUndone)] == [2, 4]


def test_a_cancellation_that_comes_after_the_part_has_left_is_an_alarm():
    bench = Bench(BORE, settings='plc = "line"')
    assert bench.lamp(A, reading(1.5), PartOpened(counter=2), CANCEL) == "flashing yellow"
    assert bench.station.status().latched[0].part == "A"


def comes_back(first_visit, second_visit, between=(), **fields):
    bench = station(3)
    bench.tell(A, *played(first_visit), PartOpened(counter=2, part="B"), *played("+ + +"), *between)
    bench = bench.then(TOOL, settings='plc = "line"\nexpects = { tool = 3 }')
    return bench.plc(PartOpened(counter=3, part="A"), *played(second_visit, **fields))


@pytest.mark.parametrize(
    ("first_visit", "second_visit", "verdict"),
    [
        ("+ +", "+", "ok"),
        ("+ x +", "- +", "ok"),
        ("x x +", "- + - +", "ok"),
        ("x x +", "- +", "nok"),
        ("+ x +", "", "nok"),
        ("+ x +", "+", "nok"),
        ("+ + +", "", None),  # or a stale name would pass a part that nobody has touched
        ("+ + +", "+", None),
        ("+ + +", "- +", "ok"),
        ("+ + +", "+ + +", "ok"),
        ("x - x - x", "- + + +", "nok"),
    ],
)
def test_a_part_that_comes_back_takes_up_its_open_positions(first_visit, second_visit, verdict):
    assert comes_back(first_visit, second_visit) == verdict


def test_a_bolt_that_was_loosened_under_a_parts_name_after_it_left_is_not_trusted():
    assert comes_back("+ +", "+", between=[loosening(part="A")]) is None


def test_a_part_that_comes_back_is_measured_again_where_it_was_bad():
    bench = Bench(TOOL, BORE, settings="expects = { tool = 1, bore = 1 }")
    bench.tell(PartOpened(part="A"), bolt(), reading(3.0), PartOpened(part="A"), reading(1.5))
    assert [(closed.outcome, closed.reworked) for closed in bench.parts()] == [("nok", False), ("ok", True)]


def test_a_part_that_comes_back_is_repaired_in_a_fresh_batch():
    bench = station(3)
    bench.tell(A, *played("+1 !2 !3"), PartOpened(counter=2, part="B"), PartOpened(counter=3, part="A"))
    assert [bench.plc(*played("-0 +1")), bench.plc(*played("-1 +2"))] == ["nok", "ok"]


def test_a_count_still_names_the_position_when_no_bolt_was_loosened():
    bench = station(3)
    bench.tell(A, *played("+1 +2"), PartOpened(counter=2, part="B"), PartOpened(counter=3, part="A"))
    assert bench.plc(*played("+1")) == "nok"


@pytest.mark.parametrize(
    ("steps", "advice", "following_it"),
    [
        ("+ x", "Loosen position 2, and", played("- + +")),
        ("x x", "Loosen position 2, and", played("- - + + +")),
        ("x +", "Loosen back to position 1", played("- - + + +")),
        ("+ x +", "bring it back to repair position 2", [PartOpened(counter=2, part="A"), *played("- +")]),
    ],
)
def test_following_the_advice_mends_the_part(steps, advice, following_it):
    bench = station(3)
    bench.tell(A, *played(steps))
    assert advice in bench.station.status().part.next_step
    assert bench.plc(*following_it) == "ok"


def test_a_reading_that_is_cancelled_after_its_part_has_left_takes_back_the_ok():
    bench = Bench(TOOL, BORE, settings='plc = "line"\nexpects = { tool = 1, bore = 1 }')
    bench.tell(A, bolt(), reading(1.5), PartOpened(counter=2, part="B"), CANCEL)
    assert [(closed.part, closed.outcome, closed.plc) for closed in bench.parts()] == [("A", "unjudged", "ok")]
    assert len(bench.station.status().latched) == 1


def test_a_reload_that_completes_the_part_gives_its_ok_at_once():
    bench = station(3)
    bench.tell(A, *played("+ +"))
    bench = bench.then(TOOL, settings='plc = "line"\nexpects = { tool = 2 }')
    [due] = [timer.event for timer in bench.station.timers() if timer.after_s == 0]
    assert [bench.plc(), bench.plc(due)] == [None, "ok"]
    assert all(timer.after_s for timer in bench.station.timers())
