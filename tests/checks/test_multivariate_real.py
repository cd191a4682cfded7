"""The multivariate check on what real processes do: long tails, warming up, and faults that go again."""

import math

import msgspec
import numpy as np
import pytest

from lineside_training.jobs.job import GOOD
from lineside_training.kinds.multivariate import recipe as multivariate
from tests.benchmarks.tables import alarms
from tests.support.long_tails import LONG_TAILED
from tests.support.row_models import check, readings, trained, warned


def machine(seed, count):
    """x0 and x1 are temperatures that warm and wander together. x2 creeps with them, under its noise; x3 is steady."""
    rng = np.random.default_rng(seed)
    warmth = np.cumsum(rng.normal(0.02, 0.1, count))
    return np.column_stack([60 + warmth, 40 + warmth, 0.03 * warmth, 0 * warmth]) + rng.normal(size=(count, 4)) * NOISE


NOISE = [0.05, 0.05, 1, 1]
ROWS = machine(0, 1400)


@pytest.fixture(scope="module")
def warming():
    return trained(multivariate, readings(ROWS[:400]))


def later(change=0, column=0, start=200, end=1000):
    rows = ROWS[400:].copy()
    rows[start:end, column] += change
    return readings(rows)


@pytest.mark.parametrize("kind", LONG_TAILED)
def test_a_few_hundred_long_tailed_rows_keep_the_budget_and_see_a_shift(kind):
    rng, raised = np.random.default_rng(0), 0
    for _ in range(6):
        rows = LONG_TAILED[kind](rng, 3300)
        model, _ = trained(multivariate, readings(rows[:300]))
        raised += alarms(warned(check(model).judge(readings(rows[300:]))))
        rows[:, 2] += np.subtract(*np.quantile(rows[:, 2], [0.84, 0.16]))
        assert warned(check(model).judge(readings(rows[300:400])))[32:].mean() > 0.9
    assert raised <= 2 * 18


def test_temperatures_that_go_on_warming_raise_few_alarms_and_training_says_so(warming):
    model, fit = warming
    assert ROWS[-1, 0] > ROWS[:400, 0].max() + np.ptp(ROWS[:400, 0])
    assert warned(check(model).judge(later())).mean() < 0.04
    assert "'x0' and 'x1' wandered" in fit.warnings[0] and "`limits`" in fit.fitness.next_step


def test_the_verdict_does_not_ask_for_the_level_of_a_wandering_variable():
    rng = np.random.default_rng(0)
    temperatures = np.cumsum(rng.normal(0.02, 0.1, (400, 3)), axis=0) + rng.normal(0, 0.05, (400, 3))
    fit = trained(multivariate, readings(np.column_stack([temperatures, rng.normal(size=400)])))[1]
    assert fit.fitness.fit_to_use and fit.card.performance["simulated"]["up by 2σ"]["at_threshold"] > 0.9


def test_a_wandering_variable_that_moves_fast_is_told_by_its_change(warming):
    rows = ROWS[400:700].copy()
    rows[:, :2] -= np.clip(np.arange(300) - 100, 0, 40)[:, None] * 0.3
    findings = check(warming[0]).judge(readings(rows))
    assert warned(findings)[115:140].all() and not warned(findings)[200:].any()
    assert "has fallen from" in findings[135].reason


def test_a_small_step_of_a_wandering_variable_warns_when_it_happens(warming):
    assert warned(check(warming[0]).judge(later(1, column=1)))[198:202].tolist() == [False, False, True, True]


def test_a_wandering_variable_far_beyond_its_course_stays_a_warning():
    model, _ = trained(multivariate, readings(ROWS[:400, [0, 3]]))
    rows = ROWS[400:800, [0, 3]].copy()
    rows[100:, 0] = 850  # a broken thermocouple
    findings = check(model).judge(readings(rows))
    assert warned(findings)[100:].all() and findings[-1].reason.startswith("x0 is high: 850")


def test_a_steady_fault_is_one_alarm_that_ends_soon_after_it_whatever_the_batches(warming):
    records = later(4, column=3, start=50, end=250)[:320]
    whole = check(warming[0]).judge(records)
    assert warned(whole)[55:250].all() and not warned(whole)[264:].any()
    pieces, state = [], None
    for record in records:
        restarted = check(warming[0])
        restarted.restore(state)
        pieces += restarted.judge([record])
        state = msgspec.msgpack.decode(msgspec.msgpack.encode(restarted.state()))
    assert pieces == whole


def test_a_value_that_is_only_out_of_line_is_not_set_against_its_mean():
    rng = np.random.default_rng(0)
    model, _ = trained(multivariate, readings(120 + rng.normal(size=(600, 1)) + 0.05 * rng.normal(size=(600, 3))))
    reason = check(model).judge(readings([[120.0, 119.5, 119.5]] * 8))[-1].reason
    assert reason.startswith("x0 is too high for the other variables and the rows before: 120.0 over 8 rows")


def test_the_verdict_goes_by_what_the_model_catches():
    rows = np.random.default_rng(1).normal(size=(900, 3))
    assert trained(multivariate, readings(rows))[1].fitness.fit_to_use
    fitness = trained(multivariate, readings(rows), [GOOD] * 800 + ["leak"] * 100)[1].fitness
    assert not fitness.fit_to_use and "of the 100 rows that are labelled" in fitness.why


def test_a_stray_good_row_is_named_by_its_place_in_the_file():
    rows = np.random.default_rng(2).normal(size=(600, 1)) + 0.01 * np.random.default_rng(3).normal(size=(600, 2))
    rows[:5, 0], rows[300, 0] = math.nan, rows[300, 1] + 1
    assert any(line.startswith("row 301 is far") for line in trained(multivariate, readings(rows))[1].warnings)
