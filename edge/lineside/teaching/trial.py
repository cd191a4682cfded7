"""How a model has done in shadow, beside the one that judges."""

from collections.abc import Sequence

from msgspec import Struct

from lineside.config.taught_file import TaughtModel
from lineside.core.records import Finding, Outcome
from lineside.files.labels import is_good, is_struck_out
from lineside.journal.found import FoundRecord
from lineside.reports.printing.words import counted
from lineside.teaching.stretch import ChosenCurve

ENOUGH_CURVES = 30  # fewer say little about a model
_ALARMS = (Outcome.NOK, Outcome.WARN)


class TrialResult(Struct, kw_only=True):
    """What a model in shadow said of the bolts that it has seen. The lists hold records' numbers."""

    curves: int = 0
    passed: int = 0
    not_judged: int = 0
    red_as_well: int = 0  # the active model or the controller rejected them too, or a person named a fault
    newly_red: list[int] = []  # nothing else objected to them
    no_longer_red: list[int] = []  # red to the active model, and nobody has called them good
    missed: list[int] = []  # it passed them, and a person named a fault
    cured: int = 0  # red to the active model, and a person has called them good

    def to_see(self) -> dict[str, list[int]]:
        """Return the records that a person should look at, by the sentence that says why."""
        lists = {
            "Red to this model alone: {}. Are they bad?": self.newly_red,
            "Red to the active model, but passed by this one: {}. Are they good?": self.no_longer_red,
            "Labelled faults that it passed: {}.": self.missed,
        }
        return {words.format(len(seqs)): seqs for words, seqs in lists.items() if seqs}

    def words(self) -> list[str]:
        """Return the result in sentences."""
        if not self.curves:
            return ["It has seen no bolt in shadow yet."]
        red = self.red_as_well + len(self.newly_red)
        said = [f"Of {counted(self.curves, 'bolt')} in shadow it passed {self.passed}, and would have made {red} red."]
        if self.cured:
            said.append(f"It passed {counted(self.cured, 'false alarm')} of the active model.")
        if self.not_judged:
            said.append(f"It could not judge {self.not_judged}.")
        if self.curves < ENOUGH_CURVES:
            said.append(f"Let it see {ENOUGH_CURVES} bolts or more before you decide.")
        return said


def trial_result(curves: Sequence[ChosenCurve], model: TaughtModel) -> TrialResult:
    """Count what this model said in shadow of these curves."""
    result = TrialResult()
    for curve in curves:
        own = (one for one in curve.record.verdict.findings if one.shadow and one.model == model.sha256)
        if finding := next(own, None):
            _count(result, curve, finding)
    return result


def _count(result: TrialResult, curve: ChosenCurve, finding: Finding) -> None:
    record = curve.record
    is_named_fault = bool(curve.label) and not is_good(curve.label) and not is_struck_out(curve.label)
    result.curves += 1
    if finding.outcome is Outcome.UNJUDGED:
        result.not_judged += 1
    elif finding.outcome not in _ALARMS:
        result.passed += 1
        if is_named_fault:
            result.missed.append(record.seq)
        elif _is_red_to_active_model(record) and is_good(curve.label):
            result.cured += 1
        elif _is_red_to_active_model(record):
            result.no_longer_red.append(record.seq)
    elif is_named_fault or record.controller is Outcome.NOK or _is_red_to_active_model(record):
        result.red_as_well += 1
    else:
        result.newly_red.append(record.seq)


def _is_red_to_active_model(record: FoundRecord) -> bool:
    findings = record.verdict.findings
    return any(one.check == "tightening" and not one.shadow and one.outcome in _ALARMS for one in findings)
