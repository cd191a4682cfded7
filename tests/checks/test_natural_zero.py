"""The control limits that the live checks give to the page."""

import numpy as np
import pytest

from lineside.checks.spc.check import SpcSettings
from tests.support.gauge_streams import check, readings

MEAN, SIGMA = 0.008, 0.006
RUNOUTS = np.abs(np.random.default_rng(0).normal(0, 0.01, 250))
CHECKS = {
    "spc": lambda: SpcSettings(kind="spc", channel="value", mean=MEAN, sigma=SIGMA).build(None),
    "pattern, given": lambda: check(mean=MEAN, sigma=SIGMA),
    "pattern, learned": check,
}


def lower_limit_after_a_restart(kind, values):
    before, after = CHECKS[kind](), CHECKS[kind]()
    before.judge(readings(values))
    after.restore(before.state())
    return after.summary()["lcl"]


@pytest.mark.parametrize("kind", CHECKS)
def test_a_runout_has_no_limit_below_zero(kind):
    assert 0 <= lower_limit_after_a_restart(kind, RUNOUTS) < 0.001


@pytest.mark.parametrize("kind", CHECKS)
def test_a_deviation_that_has_been_negative_keeps_its_limit(kind):
    deviations = np.random.default_rng(1).normal(MEAN, SIGMA, 250)
    deviations[-30:] = np.abs(deviations[-30:])
    assert lower_limit_after_a_restart(kind, deviations) == pytest.approx(MEAN - 3 * SIGMA, abs=0.003)
