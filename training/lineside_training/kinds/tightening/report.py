"""The charts and tables of a tightening model's report."""

from typing import Any

import numpy as np

from lineside.checks.tightening.features import FINE_RATIO
from lineside.checks.tightening.good_band import BandComparer, Departure
from lineside.checks.tightening.learned import DISTANCE, calibration_name
from lineside.core.aligned import Aligned
from lineside.reports.drawing.chart import COLOURS, Chart
from lineside.reports.drawing.html import Html, panels, section, table
from lineside_training.kinds.tightening.evidence import Evidence
from lineside_training.kinds.tightening.scores.scorer import NAMED_VOTES, UNLIKENESS
from lineside_training.kinds.tightening.views import AS_RECORDED, coarseness_of
from lineside_training.report.charts import calibration_chart, confusion_table

_SUSPECTS, _DRAWN = 12, 4
_CANDIDATES = 100  # good curves among which a usual one is looked for


def sections(evidence: Evidence) -> list[Html]:
    parts = [_band_section(evidence), _suspects_section(evidence), _caught_section(evidence)]
    if len(evidence.learned.faults) > 1:
        parts.append(_naming_section(evidence))
    return [*parts, _coarse_trace_section(evidence), _distance_section(evidence)]


def _comparer(evidence: Evidence) -> BandComparer:
    return BandComparer(evidence.learned.windows, evidence.learned.band)


def _largest_departure(evidence: Evidence, place: int) -> Departure:
    return _comparer(evidence).departures(Aligned(evidence.curves[place]))[0]


def _curve_chart(evidence: Evidence, place: int, title: str, colour: str, **size: Any) -> Html:
    curve = evidence.curves[place]
    chart = Chart(title, x="angle, deg", y="torque, Nm", **size)
    chart.band(*_comparer(evidence).placed(Aligned(curve)), label="good band")
    return chart.line(curve.angle_deg, curve.torque_nm, colour=colour, width=1.1).html()


def _band_section(evidence: Evidence) -> Html:
    candidates = np.flatnonzero(evidence.trusted)[:_CANDIDATES].tolist()
    usual = min(candidates, key=lambda place: _largest_departure(evidence, place).size)
    windows, curve = evidence.learned.windows, Aligned(evidence.curves[usual])
    first, last = sorted(curve.own_deg(windows.anchor_deg(curve) + np.array([-windows.before_deg, windows.after_deg])))
    anchor = "the end of turning" if windows.at_end else "the peak"
    return section(
        "The good band",
        f"It holds 99 % of the good curves at each angle, once they are aligned on {anchor}.",
        _curve_chart(evidence, usual, f"A usual curve, {evidence.name(usual)}", "blue"),
        _curve_chart(evidence, usual, "Its ramp", "blue", x_range=(first, last), height=240),
    )


def _suspects_section(evidence: Evidence) -> Html:
    scores, good = evidence.scores(), np.flatnonzero(evidence.job.good)
    worst = good[np.lexsort((-scores[good], evidence.trusted[good]))][:_SUSPECTS].tolist()
    rows = (
        [
            evidence.name(place),
            round(float(scores[place]), 2),
            "learned as good" if evidence.trusted[place] else "set aside",
            _largest_departure(evidence, place).words,
        ]
        for place in worst
    )
    if evidence.job.journal_numbers:
        how = "with `lineside label CONFIG NUMBER FAULT` and the record's number"
    else:
        how = "by their id in a file for --labels"
    charts = (_curve_chart(evidence, p, evidence.name(p), "red", width=460, height=240) for p in worst[:_DRAWN])
    return section(
        "The most suspect training curves",
        f"These were given as good. A score above 1 is an alarm. Label those that are bad, {how}, and train again.",
        table(["curve", "score", "use", "where"], rows),
        panels(*charts),
    )


def _caught_section(evidence: Evidence) -> Html:
    every = evidence.job.false_alarm_every
    budgets = np.unique([*np.geomspace(5, max(10 * every, 1000), 30), every])
    alarms = np.array([evidence.scores(every=budget) > 1 for budget in budgets])
    chart = Chart(x="budget: good curves to one false alarm", y="alarms, %", log_x=True, y_range=(0, 102))
    for place, (label, own) in enumerate(evidence.faults().items()):
        chart.line(budgets, 100 * alarms[:, own].mean(axis=1), colour=COLOURS[place % len(COLOURS)], label=label)
    chart.line(budgets, 100 * alarms[:, evidence.trusted].mean(axis=1), colour="grey", label="good curves")
    return section("Caught against false alarms", chart.rule(x=every, colour="red").html())


def _naming_section(evidence: Evidence) -> Html:
    bad = np.flatnonzero(~evidence.job.good)
    named = np.array(evidence.learned.faults)[evidence.held_out[AS_RECORDED, bad, NAMED_VOTES].argmax(axis=1)]
    said = np.where(evidence.scores()[bad] > 1, named, "(missed)").tolist()
    truth = [evidence.job.labels[place] for place in bad.tolist()]
    return section("The forest's first choice", confusion_table(truth, said))


def _coarse_trace_section(evidence: Evidence) -> Html:
    usual_samples = evidence.learned.windows.total_deg / evidence.learned.windows.step_deg
    rows = []
    for view in range(1 + evidence.usable_coarsenesses()):
        if view == AS_RECORDED:
            trace = f"as recorded, about {usual_samples:,.0f} samples"
        else:
            trace = f"resampled, {usual_samples / FINE_RATIO / 2 ** coarseness_of(view):,.0f} samples or more"
        faults = evidence.caught(~evidence.job.good, view)
        caught = f"{100 * faults.share():.1f} %" if faults.curves else ""
        rows.append([trace, evidence.caught(evidence.trusted, view).alarms, caught])
    return section(
        "If the controller sends a coarser trace",
        "Each row has its own thresholds. A trace coarser than the last is unjudged.",
        table(["trace", "false alarms", "faults caught"], rows),
    )


def _distance_section(evidence: Evidence) -> Html:
    calibration = evidence.card.calibrations[calibration_name(DISTANCE, 0)]
    distances = evidence.held_out[AS_RECORDED, evidence.trusted, UNLIKENESS.index(DISTANCE)]
    chart = calibration_chart(calibration, distances, evidence.job.false_alarm_every, "distance")
    return section("Distance from the good curves", "This is one of the scores that share the budget.", chart)
