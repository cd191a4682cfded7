"""The pattern check on channels that are not normal, and on gauges that repeat themselves."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lineside.checks.pattern.baseline import Given, learn
from lineside.core.events import PartOpened
from lineside.core.records import Outcome, Reading
from tests.support.gauge_streams import GIVEN, check, judge, onsets, overshooting, readings, warned
from tests.support.stations import Bench, reading

CHANNELS = {
    "overshooting": overshooting,
    "log-normal": lambda rng, count: rng.lognormal(size=count),
    "long at both ends": lambda rng, count: rng.standard_t(2, count),
    "two clusters": lambda rng, count: rng.standard_normal(count) + 12 * (rng.random(count) < 0.3),
    "mostly zero": lambda rng, count: rng.exponential(size=count) * (rng.random(count) < 0.3),
    "counts": lambda rng, count: rng.poisson(0.7, count),
}


def notes(running):
    return " ".join(running.summary()["notes"])


@pytest.mark.parametrize("own", [{}, {"subgroup": 4}])
@pytest.mark.parametrize("channel", CHANNELS)
def test_any_shape_stays_under_twice_the_budget(channel, own):
    rng = np.random.default_rng(0)
    alarms = sum(onsets(warned(judge(CHANNELS[channel](rng, 1700), **own))) for _ in range(12))
    assert alarms <= 2 * 12 * 1500 / 1000


@pytest.mark.parametrize(("size", "within"), [(-2, 10), (2, 16), (30, 8)])
def test_a_shift_under_a_long_tail_is_soon_seen_and_measured_in_the_gauges_unit(size, within):
    rng = np.random.default_rng(1)
    runs = [judge(overshooting(rng, 260) + size * (np.arange(260) >= 220)) for _ in range(20)]
    assert sum(warned(run[220 : 220 + within]).any() for run in runs) >= 18
    assert sum(run[-1].label == ("shift-up" if size > 0 else "shift-down") for run in runs) >= 17
    assert np.median([run[-1].details["size"] for run in runs]) == pytest.approx(size, rel=0.15)


def test_slow_wear_under_a_long_tail_is_a_trend_of_the_right_slope():
    last = judge(overshooting(np.random.default_rng(2), 450) - 0.05 * np.maximum(np.arange(450) - 250, 0))[-1]
    assert (last.label, last.details["size"]) == ("trend-down", pytest.approx(-0.05, rel=0.25))


def test_a_long_tail_on_one_side_does_not_blind_the_other_and_is_told():
    running = check()
    running.judge(readings(overshooting(np.random.default_rng(3), 200)))
    assert "skewed upwards" in notes(running)
    assert -6 < running.summary()["lcl"] < -2 and running.summary()["ucl"] > 15
    labels = [finding.label for finding in running.judge(readings([15, 0, -15, 0, 1e4]))]
    assert labels == ["", "", "outlier", "", "outlier"]


def test_glitches_and_an_upset_are_not_taken_for_a_tail():
    values = np.random.default_rng(4).standard_normal(200)
    values[[10, 150]], values[60:66] = 9999, 9
    running = check()
    running.judge(readings(values))
    assert notes(running) == "8 of the baseline's 200 readings were wild, and were left out"
    assert running.judge(readings([7]))[0].label == "outlier"


def test_normal_readings_rarely_get_a_shape_even_from_a_coarse_gauge():
    rng = np.random.default_rng(5)
    for step in (1e-6, 0.5, 2):
        shaped = [learn(np.round(rng.standard_normal(200) / step), Given()).shape for _ in range(100)]
        assert sum(shape is not None for shape in shaped) <= 7


@pytest.mark.parametrize("own", [{"mean": 0.0, "sigma": 1.0}, {"mean": 0.5, "sigma": 3.3}, {"mean": 0.5}, {"sigma": 1}])
def test_given_values_may_count_the_tail_or_not(own):
    rng = np.random.default_rng(6)
    assert sum(onsets(warned(judge(overshooting(rng, 2800), **own)[800:])) for _ in range(5)) <= 20


def test_a_given_mean_stays_the_target_of_a_learned_shape():
    assert judge(overshooting(np.random.default_rng(7), 240) - 3, mean=0.0)[-1].label == "shift-down"


@pytest.mark.parametrize("onset", [125, 740])
def test_more_scatter_among_judged_parts_is_not_taken_for_a_shape(onset):
    rng = np.random.default_rng(8)
    for _ in range(10):
        running = check(**GIVEN)
        running.judge(readings(rng.standard_normal(800) * np.where(np.arange(800) < onset, 1, 2.5)))
        assert "shape" not in notes(running)


@pytest.mark.parametrize("every", [81, 130, 700])
def test_a_few_slips_among_judged_parts_do_not_make_their_like_usual(every):
    values = np.random.default_rng(9).standard_normal(1500)
    values[every::every] = 9
    assert {finding.label for finding in judge(values, **GIVEN)[every::every]} == {"outlier"}


@pytest.mark.parametrize(("parts", "bad_parts"), [(50, [5]), (50, [5, 30]), (200, [5, 140])])
def test_a_bad_part_in_the_baseline_teaches_no_long_tail(parts, bad_parts):
    values = np.random.default_rng(9).standard_normal(parts + 1)
    values[bad_parts], values[-1] = 16, 10
    assert judge(values, baseline_parts=parts)[-1].label == "outlier"


@settings(max_examples=40)
@given(
    values=st.lists(st.floats(-9e29, 9e29) | st.sampled_from([0.0, 1.0, 1 + 2e-16, 5e-324]), min_size=45, max_size=60),
    own=st.sampled_from([{}, {"mean": 1.0}, {"sigma": 1e-9}, {"subgroup": 2}]),
)
def test_any_baseline_gives_findings_without_failing(values, own):
    findings = judge(values, **own, baseline_parts=40)
    assert all(finding.score is None or np.isfinite(finding.score) for finding in findings)


def coarse(rng, count, sigma):
    return np.round(12 + sigma * rng.standard_normal(count), 2)


@pytest.mark.parametrize("is_given", [False, True])
@pytest.mark.parametrize(("sigma", "within"), [(0.01, 15), (0.005, 40), (0.003, 200)])
def test_a_coarse_gauge_that_sticks_is_noticed_and_an_honest_one_is_not(sigma, within, is_given):
    rng, own = np.random.default_rng(9), {"mean": 12.0, "sigma": sigma} if is_given else {}
    runs = [judge(np.r_[coarse(rng, 2200, sigma), np.full(400, 12.0), 12.01], **own) for _ in range(10)]
    assert sum(onsets(warned(run[200:2200])) for run in runs) <= 30
    assert sum(any(finding.label == "stuck" for finding in run[:2200]) for run in runs) <= 2
    assert all(warned(run[2200 + within : -1]).all() and run[-1].label != "stuck" for run in runs)


def test_a_gauge_that_sticks_early_is_not_taken_as_usual_by_a_given_baseline():
    values = np.r_[coarse(np.random.default_rng(1), 60, 0.003), np.full(1500, 12.0)]
    assert warned(judge(values, mean=12.0, sigma=0.003)[400:]).all()


def test_a_stuck_gauge_is_told_with_its_value_and_first_part():
    values = np.r_[coarse(np.random.default_rng(0), 299, 0.004), 12.01, np.full(100, 12.0)]
    last = check().judge(readings(values, unit="mm"))[-1]
    assert last.reason == "the gauge may be stuck: value has been 12 mm for 100 parts in a row, since part P300"
    assert (last.label, last.details["parts_ago"]) == ("stuck", 99)


def as_first_released(state):
    """Take out of a state all that version 0.1.0 did not store."""
    del state["learned"]["knows_shapes"], state["watched"]["run"]
    del state["learned"]["baseline"]["shape"], state["learned"]["baseline"]["repeats"]
    return msgspec.msgpack.decode(msgspec.msgpack.encode(state))


def test_an_old_baseline_keeps_its_mean_and_sigma_and_gains_its_shape():
    values, first, second = overshooting(np.random.default_rng(1), 2200), check(), check()
    first.judge(readings(values[:200]))
    second.restore(as_first_released(first.state()))
    assert second.summary() == first.summary()
    assert onsets(warned(second.judge(readings(values[200:])))) <= 5


@pytest.mark.parametrize("parts", [300, 900])
def test_an_old_given_baseline_notices_a_stuck_gauge(parts):
    first, second = (check(mean=12.0, sigma=0.005) for _ in range(2))
    first.judge(readings(coarse(np.random.default_rng(2), parts, 0.005)))
    second.restore(as_first_released(first.state()))
    assert second.judge(readings(np.full(60, 12.0)))[-1].label == "stuck"


def test_a_part_judged_between_state_and_restore_leaves_no_trace():
    records = readings(overshooting(np.random.default_rng(3), 400) - 2 * (np.arange(400) > 300))
    running, findings = check(), []
    for record in records:
        before = running.state()
        running.judge(readings([-50]))
        running.restore(before)
        findings += running.judge([record])
    assert findings == check().judge(records)
    assert len(msgspec.msgpack.encode(running.state())) < 6000


def test_findings_use_the_plants_words():
    def said(values, **record):
        records = [
            Reading(id=str(n), values={"value": v}, units={"value": "mm"}, **record) for n, v in enumerate(values)
        ]
        last = check(mean=12.0, sigma=0.005).judge(records)[-1]
        assert last.outcome is Outcome.WARN
        return last.reason

    assert said([20.0]) == "one wild reading: value is 20 mm, 8 mm above the usual 12.000 mm"
    shifted = [12.0, 12.003, 11.997, 12.0] + [12.015, 12.018, 12.012] * 2
    assert (
        said(shifted, program="7") == "shift-up: value in program 7 has shifted up by 0.015 mm, over the last 6 parts"
    )


def test_a_drift_names_its_first_part_where_only_the_plc_knows_the_name():
    pattern = '{ kind = "pattern", source = "bore", mean = 12.0, sigma = 0.005 }'
    bench = Bench(pattern, settings='plc = "line"')
    for number, value in enumerate([12.0, 12.003, 11.997, 12.0] + [12.015, 12.018, 12.012] * 2, 1):
        verdict = bench.tell(PartOpened(counter=number, part=f"WH-{number}", variant="7"), reading(value))
    assert verdict.reasons().endswith("since part WH-5")
