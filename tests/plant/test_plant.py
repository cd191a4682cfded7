"""No bad part gets OK or green, and no good part is held unless something could not be known."""

import inspect
import textwrap

import pytest

from lineside.station import assessment, bolts, outages, readings, release, returning, work
from lineside.station.checking import StationCheck
from lineside.station.part_verdicts import PartVerdicts
from lineside.station.tracker import PartTracker
from lineside.station.verdicts import RecordVerdicts
from tests.plant import model
from tests.plant.sample import through_the_daemon


@pytest.mark.parametrize("seed", [1, 2])
def test_both_promises_hold(seed):
    tally = model.run(seed, parts=2500)
    assert tally["bad parts held"] > 500
    assert tally["good parts released"] > 2 * tally["good parts held with an excuse"]
    assert min(tally["of them reworked"], tally["of them on a later visit"]) > 5


@pytest.mark.parametrize(
    ("seed", "fixed"),
    [
        (1, {"plc": True, "scanner": True, "variant_by": "plc", "positions": "batch", "gauge_channels": ("bore",)}),
        (2, {"plc": False, "vin": True, "gauge_channels": ("bore", "depth"), "sampled": False}),
    ],
)
def test_they_hold_through_the_real_daemon(rig, seed, fixed):
    tally = through_the_daemon(rig, seed, parts=12, **fixed)
    assert tally["good parts released"] and tally["bad parts held"]


# Each rule, with the function that holds it and a change that breaks it.
BREAKS = {
    "red holds a part": (release.effect, "REJECTED if finding.interlock else", "REJECTED if False else"),
    "what is not judged holds a part": (release.effect, "else NOT_JUDGED", "else NOT_TAUGHT_YET"),
    "shadow has no effect": (StationCheck._stamped, "shadow=settings.shadow", "shadow=False"),
    "every bolt is needed": (assessment._missing_from, "range(count)", "range(count - 1)"),
    "every channel is needed": (readings.unread_channels, "< count", "< count - 1"),
    "the program must be the plan's": (assessment.objections, "if wanted and", "if False and"),
    "a second hit is a finding": (assessment.objections, "elif len(position.standing) > 1", "elif False"),
    "attempts are limited": (assessment.objections, "> config.max_attempts", "> 99"),
    "a loosening undoes a bolt": (work.loosen, "positions[index].standing.clear()", "pass"),
    "a loosening undoes the bolt at its position": (bolts.place_of_loosening, "if stated in newest_first", "if False"),
    "a cancellation undoes a reading": (work.cancel, "position.standing.pop()", "position.standing[-1]"),
    "a rejected reading stands": (readings.must_be_measured_again, "attempt.is_unjudged()", "True"),
    "a record takes its part's program": (RecordVerdicts._judge_attempt, "elif record.program or not", "elif True or"),
    "work on its way withdraws an OK": (assessment.plc_verdict, "bool(part.begun) or ", ""),
    "a record belongs to the part of its first message": (PartTracker.part_of, "if record.begun else", "if False else"),
    "a returning part takes up its positions": (
        returning.take_up,
        "if was_held(earlier, config) and (",
        "if False and (",
    ),
    "a stale name passes no untouched part": (returning.take_up, "part.earlier_work = work", "part.work = work"),
    "an outage leaves a part in doubt": (outages.doubt_if_unheard, "if device != but and", "if False and"),
    "a part that came during an outage is in doubt": (
        outages.doubt_about_record,
        "if record.source in part.unheard_at_arrival and",
        "if False and",
    ),
    "work while the PLC is away is in doubt": (
        outages.note_work_without_plc,
        "if presence.config.plc in",
        "if False and None in",
    ),
    "a release lets a part leave": (assessment.plc_verdict, "if part.released_by and", "if False and"),
    "a release does not outlast more work": (
        RecordVerdicts._work_undone,
        'entry.time_s, ""',
        "entry.time_s, part.released_by",
    ),
    "a scrapped part is held": (assessment._about_identity, "if part.scrapped_by", "if False"),
    "green needs a part that is good so far": (
        PartVerdicts._update_lamp,
        "assessment.good_so_far and bool(part.record_seqs) and (state.good or",
        "(state.good or",
    ),
    "a filler is no name": (RecordVerdicts._tidied, "record = replace(record, part=name)", "pass"),
}


@pytest.mark.parametrize("rule", BREAKS)
def test_the_model_notices_a_broken_rule(monkeypatch, rule):
    function, right, wrong = BREAKS[rule]
    source = textwrap.dedent(inspect.getsource(function))
    assert right in source
    scope = dict(function.__globals__)
    exec(source.replace(right, wrong), scope)
    monkeypatch.setattr(function, "__code__", scope[function.__name__].__code__)
    with pytest.raises(model.BrokenPromise):
        model.run(seed=1, parts=10_000)
