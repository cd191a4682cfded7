"""Says in plain words whether a tightening model is fit to use, and what its figures are."""

from collections.abc import Mapping

from scipy.special import pdtrc

from lineside.checks.model import Fitness
from lineside.checks.tightening.learned import DISTANCE, calibration_name
from lineside_training.jobs.calibration import budget_words
from lineside_training.kinds.tightening.evidence import Caught, Evidence
from lineside_training.report.words import TRY_IN_SHADOW, USEFUL, joined

Trial = Mapping[str, Caught]  # by made-up fault

_MOST_FALSE_ALARMS = 0.02  # more than this, if it is also beyond the budget's chance, would soon be switched off
_BEYOND_CHANCE = 1e-4  # which takes three alarms among thirty curves, as their held-out models are smaller still
_WELL_TAUGHT = 300  # good curves; with fewer, more of them still catch clearly more
_NAMED = 5  # curves in one sentence


def fitness(evidence: Evidence, trial: Trial) -> Fitness:
    """Return the verdict, which goes by the labelled faults, or without any by the made-up ones."""
    false_alarms, faults = evidence.caught(evidence.trusted), evidence.caught(~evidence.job.good)
    if _cries_wolf(false_alarms, evidence.job.false_alarm_every):
        return Fitness(
            fit_to_use=False,
            why=f"It called {false_alarms.words()} good curves bad that it had not seen.",
            next_step="Look at the most suspect curves in the report. Label the bad ones, or add more good ones like "
            "them, and train again.",
        )
    if faults.curves and faults.share() < USEFUL:
        return Fitness(
            fit_to_use=False,
            why=f"It caught only {faults.words()} labelled faults.",
            next_step="Check that the labels are right, and that these faults can be seen in the curves at all. Then "
            "add more curves, good and bad, and train again.",
        )
    missed = [words for words, caught in trial.items() if caught.share() < USEFUL]
    if not faults.curves and len(missed) > len(trial) / 2:
        return Fitness(
            fit_to_use=False,
            why=f"The good curves differ so much among themselves that it would miss {joined(missed, 'or')}.",
            next_step=_advice_on_variety(evidence),
        )
    passed = f"It passed {false_alarms.curves - false_alarms.alarms:,} of {false_alarms.curves:,} good curves"
    why = f"{passed} that it had not seen. {_what_it_catches(evidence, trial)}"
    return Fitness(fit_to_use=True, why=why, next_step=_next_step(evidence))


def _advice_on_variety(evidence: Evidence) -> str:
    """Return what to do about good curves that differ too much. One position cannot be divided any further."""
    positions = {curve.position for curve in evidence.curves}
    if len(positions) == 1 and all(positions):
        return (
            "These curves are all of one position, so look in the report for why they vary. Strike out bad ones, "
            "choose a steadier stretch, or add more good ones, and train again."
        )
    return (
        "Give each kind of joint a program or a position of its own, strike out bad curves, or add more good ones, "
        "and train again."
    )


def _cries_wolf(false_alarms: Caught, every: float) -> bool:
    """Whether the false alarms are too many to live with, and more than the budget could give by chance."""
    if false_alarms.share() <= _MOST_FALSE_ALARMS:
        return False
    return bool(pdtrc(false_alarms.alarms - 1, false_alarms.curves / every) < _BEYOND_CHANCE)


def _what_it_catches(evidence: Evidence, trial: Trial) -> str:
    if labelled := evidence.faults():
        said = f"It caught {evidence.caught(~evidence.job.good).words()} labelled faults"
        weak = [label for label, own in labelled.items() if evidence.caught(own).share() < USEFUL]
        return f"{said}, but missed most of {joined(weak, 'and')}." if weak else f"{said}."
    if not trial:
        return "No bad curves were labelled, so what it catches is untested."
    seen = [words for words, caught in trial.items() if caught.share() >= USEFUL]
    said = f"With faults made up from them, it caught {joined(seen, 'and')}"
    missed = [words for words in trial if words not in seen]
    return f"{said}, but not {joined(missed, 'or')}." if missed else f"{said}."


def _next_step(evidence: Evidence) -> str:
    steps = [TRY_IN_SHADOW]
    if aside := len(evidence.set_aside()):
        curves = "the one odd curve that was" if aside == 1 else f"the {aside:,} odd curves that were"
        steps.append(f"Look at {curves} set aside: more like that will be red.")
    if evidence.trusted.sum() < _WELL_TAUGHT:
        steps.append("Train again when there are a few hundred good curves, to catch milder faults.")
    return " ".join(steps)


def summary(evidence: Evidence, trial: Trial) -> list[str]:
    """Return the figures behind the verdict."""
    every, false_alarms = evidence.job.false_alarm_every, evidence.caught(evidence.trusted)
    calibration = evidence.card.calibrations[calibration_name(DISTANCE, 0)]
    said = [
        f"Held out of fitting, {false_alarms.words()} good curves raise an alarm.",
        budget_words(calibration, every, false_alarms.curves, "curves"),
    ]
    if labelled := evidence.faults():
        caught = ", ".join(f"{label} {evidence.caught(own).words()}" for label, own in labelled.items())
        said.append(f"Labelled faults caught, held out of fitting: {caught}.")
    if trial:
        said.append(f"Made-up faults caught: {', '.join(f'{words} in {one.words()}' for words, one in trial.items())}.")
    return said


def warnings(evidence: Evidence) -> list[str]:
    """Return what is odd about the data."""
    said = []
    if aside := evidence.set_aside():
        names = ", ".join(map(evidence.name, aside[:_NAMED]))
        more = f" and {len(aside) - _NAMED:,} more" if len(aside) > _NAMED else ""
        said.append(
            f"Set aside {len(aside):,} of the good curves, as far from the rest or just like the faults: "
            f"{names}{more}. The report shows the worst. If they are good after all, such curves will alarm beyond the "
            "budget."
        )
    if kept := int((evidence.far & evidence.trusted).sum()):
        said.append(
            f"{kept:,} good curves are far from the rest. That is too many to be strays, so they are learned as good. "
            "If they are bad, label them; if they are another joint, give them a program or a position of their own."
        )
    if evidence.faults() and not evidence.learned.faults:
        said.append("There are too few faults to learn their names from, so they only test the model.")
    return said
