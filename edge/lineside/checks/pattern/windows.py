"""Names whole windows, one in each record, with a model that was trained on such rows."""

from collections.abc import Sequence

import numpy as np

from lineside.checks.base import Check
from lineside.checks.columns import Columns
from lineside.checks.pattern.model import PatternModel
from lineside.core.records import Finding, Outcome, Record


class WholeWindows(Check):
    """Gives each record the label of its window, and warns unless that is the good one."""

    def __init__(self, model: PatternModel) -> None:
        self._model, self._columns = model, Columns(model.settings.columns)

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        settings = self._model.settings
        windows, faults = self._columns.matrix(records)
        best = self._model.votes(settings.in_sigmas(np.nan_to_num(windows))).argmax(axis=1)
        findings = []
        for place, fault in zip(best.tolist(), faults, strict=True):
            label = self._model.labels[place]
            if fault:
                findings.append(Finding(check="pattern", outcome=Outcome.UNJUDGED, reason=fault))
            elif label == settings.good:
                findings.append(Finding(check="pattern", outcome=Outcome.OK, label=label))
            else:
                reason = f"the window looks like {label}"
                findings.append(Finding(check="pattern", outcome=Outcome.WARN, label=label, reason=reason))
        return findings
