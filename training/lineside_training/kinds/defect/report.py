"""What a defect model's verdict, summary and report say: above all, whether it predicts later parts."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from lineside.checks.defect.check import threshold
from lineside.checks.defect.features import DefectCard, Inputs
from lineside.checks.model import Calibration, Fitness
from lineside.core.numbers import format_number
from lineside.core.records import Floats
from lineside.reports.drawing.chart import Chart
from lineside.reports.drawing.html import Html, facts, section, table
from lineside_training.jobs.calibration import budget_words
from lineside_training.jobs.names import one_hot_names
from lineside_training.kinds.defect.inputs import Mask
from lineside_training.kinds.defect.later import LaterParts, is_beyond_chance
from lineside_training.kinds.defect.search import SVM, EnsemblePlan
from lineside_training.report.charts import calibration_chart, caught_chart
from lineside_training.report.description import Description
from lineside_training.report.words import TRY_IN_SHADOW, counted, percent

MIN_DEFECTS = 10  # with fewer, the model learns the good parts alone
WORTH_WARNING = 0.1  # of the defects: a model that warns of fewer is of use only if tests can be skipped by it
DRIFT_AUC = 0.05  # lost between shuffled folds and later parts
_CHART_POINTS = 400
_MOST_TELLING = 12  # inputs that the report names
_TEST_ALL = "Go on testing every part."


@dataclass(frozen=True)
class Validated:
    """What was fitted, and how it scored rows that it was not fitted to."""

    inputs: Inputs
    scores: Floats  # of every row, from held-out stretches of time
    members: tuple[str, ...]
    plan: EnsemblePlan | None = None  # None for a model of good parts alone
    tried: dict[str, float] = field(default_factory=dict)  # AUCs in the SVM's search
    team_aucs: dict[str, float] = field(default_factory=dict)  # from shuffled folds
    shuffled_scores: Floats | None = None
    later: LaterParts | None = None  # None where the rows' order allows no such test


def describe(
    validated: Validated, defect: Mask, card: DefectCard, calibration: Calibration, every: float
) -> Description:
    """Return the verdict, the summary and the report's sections."""
    scores, plan, later = validated.scores, validated.plan, validated.later
    limit = threshold(calibration, every)
    summary = [
        f"{len(defect):,} parts, {defect.sum():,} of them defects. Model: {' + '.join(card.members)}.",
        budget_words(calibration, every, int((~defect).sum()), "parts"),
    ]
    warnings: list[str] = []
    sections: list[Html] = []
    performance: dict[str, Any] = {}
    if defect.any():
        performance.update(auc=float(roc_auc_score(defect, scores)), caught=float((scores[defect] > limit).mean()))
    if plan:
        summary.append(_auc_words(validated, performance["auc"]))
        performance["auc_shuffled"] = validated.team_aucs
        sections.append(_model_section(validated, plan, card))
    else:
        warnings.append(
            f"with {counted(int(defect.sum()), 'labelled defect')} the model can only tell how unlike the good parts a "
            f"part is. To predict the test it takes at least {MIN_DEFECTS}"
        )
    if later:
        performance["auc_later"] = later.auc
        if later.can_skip_tests():
            performance["skipping"] = [asdict(row) for row in later.skipping()]
            sections.insert(0, _skipping_section(later))
        if later.predicts() and validated.team_aucs[" + ".join(validated.members)] - later.auc > DRIFT_AUC:
            warnings.append("it predicts later parts much worse than shuffled ones: train it again often")
    charts = [caught_chart(calibration, {"defects": scores[defect]}, every)] if defect.any() else []
    charts.append(calibration_chart(calibration, scores[~defect], every, "log-odds of failing" if plan else "score"))
    sections.append(section("Warnings", *charts))
    return Description(_fitness(validated, defect, limit), summary, warnings, sections, performance)


def _fitness(validated: Validated, defect: Mask, limit: float) -> Fitness:
    if validated.later:
        return _fitness_on_later_parts(validated.later, limit)
    warned = _warned(validated.scores, defect, limit)
    if not validated.plan:
        return Fitness(
            fit_to_use=False,
            why="It cannot predict the test, because it had too few failed parts to learn from. It only warns of parts "
            f"that are unlike the good ones. Of parts it had not seen, {warned}.",
            next_step=f"{_TEST_ALL} Train again when at least {MIN_DEFECTS} have failed.",
        )
    untested = "It could not be tried on later parts, because the failed ones are not spread through the file."
    in_order = f"{_TEST_ALL} Train again on rows in the order that the parts were made, with failures early and late."
    if not is_beyond_chance(float(roc_auc_score(defect, validated.scores)), defect):
        why = f"It does not tell the parts that failed from the others clearly better than guessing. {untested}"
        return Fitness(fit_to_use=False, why=why, next_step=in_order)
    why = f"Of parts it had not seen, {warned}. {untested} So use it for warnings only."
    return Fitness(fit_to_use=True, why=why, next_step=in_order)


def _fitness_on_later_parts(later: LaterParts, limit: float) -> Fitness:
    parts, defects, warned = len(later.defect), int(later.defect.sum()), _warned(later.log_odds, later.defect, limit)
    tried = f"Tried on {parts:,} parts that were made after those it learned from"
    if not later.predicts():
        return Fitness(
            fit_to_use=False,
            why=f"It does not predict later parts. {tried}, it ranked a failed part above a good one "
            f"{percent(later.auc)} of the time, where guessing gives 50 %, and {warned}.",
            next_step=f"{_TEST_ALL} Add the measurements that the failures depend on, or more failed parts, and train "
            "again.",
        )
    if later.has_faded():
        return Fitness(
            fit_to_use=False,
            why="It predicted earlier failures, but not those of the newest parts, so their cause has changed.",
            next_step=f"{_TEST_ALL} Train again on the parts made since that change.",
        )
    if not later.can_skip_tests():
        why = f"{tried}, {warned}. It does not rank them surely enough to skip tests by."
        if (later.log_odds[later.defect] > limit).mean() < WORTH_WARNING:
            return Fitness(fit_to_use=False, why=why, next_step=f"{_TEST_ALL} Train again when more have failed.")
        return Fitness(fit_to_use=True, why=why, next_step=f"{TRY_IN_SHADOW} {_TEST_ALL}")
    return Fitness(
        fit_to_use=True,
        why=f"{tried}, {warned}. Skipping the test for the safest half would have let "
        f"{later.half_skipped().escapes:,} of the {defects:,} escape.",
        next_step=f"{TRY_IN_SHADOW} Before skipping any test, weigh the escapes in the report's table.",
    )


def _warned(scores: Floats, defect: Mask, limit: float) -> str:
    """Say how many failed parts and how many good ones score above the limit."""
    good = f"{(scores[~defect] > limit).sum():,} of the {(~defect).sum():,} good ones"
    if not defect.any():
        return f"it warned of {good}"
    return f"it warned of {(scores[defect] > limit).sum():,} of the {defect.sum():,} that failed and {good}"


def _auc_words(validated: Validated, of_stretches: float) -> str:
    aucs = validated.team_aucs
    said = [f"{validated.later.auc:.3f} on later parts"] if validated.later else []
    said += [f"{of_stretches:.3f} on held-out stretches", f"{aucs[' + '.join(validated.members)]:.3f} shuffled"]
    alone = f" (the SVM alone {aucs[SVM]:.3f})" if len(validated.members) > 1 else ""
    return f"AUC, where 0.5 is guessing and 1 is perfect: {', '.join(said)}{alone}."


def _skipping_section(later: LaterParts) -> Html:
    defects = int(later.defect.sum())
    escaped = 100 * np.cumsum(later.defect[np.argsort(later.log_odds, kind="stable")]) / defects
    some = np.unique(np.linspace(0, len(escaped) - 1, _CHART_POINTS).astype(int))
    chart = (
        Chart("Escapes against testing skipped", x="tests skipped, %", y="defects that escape, %", y_range=(0, 100))
        .line([0, 100], [0, 100], colour="grey", dashed=True, label="skipping at random")
        .line(100 * (some + 1) / len(escaped), escaped[some], label="skipping the lowest risks")
    )
    rows = (
        [
            percent(row.skipped),
            row.score_below,
            row.escapes,
            percent(row.escapes / defects, 1),
            row.ppm,
            row.ppm_at_most,
        ]
        for row in later.skipping()
    )
    return section(
        "How much testing could be skipped",
        "Each part is scored by a model of earlier parts only. The last column is what the count allows at 95 % "
        "confidence. Go on testing a sample of the skipped parts, or a new kind of defect would never be seen.",
        table(["tests skipped", "score below", "escapes", "of all defects", "per million parts", "at most"], rows),
        chart.html(),
    )


def _model_section(validated: Validated, plan: EnsemblePlan, card: DefectCard) -> Html:
    names = one_hot_names(card.columns)
    names += [f"{names[pair.left]} {pair.operation} {names[pair.right]}" for pair in card.inputs.pairs]
    read = min(round(plan.svm.columns or len(names)), len(names))
    c, gamma = format_number(plan.svm.C, digits=3), format_number(plan.svm.gamma / read, digits=3)
    chosen = {
        "Members": ", ".join(card.members),
        "SVM": f"C {c}, γ {gamma}, on the {read} most telling of {len(names)} inputs",
        "Balanced by": "class weights" if plan.svm.sampler is None else "improved MDSMOTE",
        "Most telling": ", ".join(names[place] for place in card.inputs.order[:_MOST_TELLING]),
        "May be missing": f"{sum(column.optional for column in card.columns)} channels, {card.most_gaps} at a time",
    }
    return section(
        "What was chosen",
        facts(chosen),
        table(["tried in the search, three folds", "AUC"], validated.tried.items()),
        table(["validated on five other folds", "AUC"], validated.team_aucs.items()),
    )
