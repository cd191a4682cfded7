"""What people have said of curves after a first label, or after a model was trained on them."""

from collections.abc import Collection

from msgspec.structs import replace

from lineside.checks.model import Fitness
from lineside.config.taught_file import LearnedCurves, TaughtModel
from lineside.core.events import Label
from lineside.core.records import Curve, program_key
from lineside.files.labels import is_good, is_struck_out
from lineside.journal.reader import Journal
from lineside.reports.printing.words import counted
from lineside.teaching.subjects import Subject

_MOST_NAMED = 8  # records in one sentence


def labels_before_striking(journal: Journal, seqs: Collection[int]) -> dict[int, Label]:
    """Return the label that each of these records had when it was struck out, for those that ever had one."""
    earlier: dict[int, Label] = {}
    if not seqs:
        return earlier
    for entry, _ in journal.rows(kinds=["label"], after=min(seqs)):
        assert isinstance(entry.event, Label)
        if entry.event.record_seq in seqs and not is_struck_out(entry.event.label):
            earlier[entry.event.record_seq] = entry.event
    return earlier


def as_it_stands(journal: Journal, subject: Subject, model: TaughtModel) -> TaughtModel:
    """Return the model with today's verdict: not fit, if it learned from a curve that has since been disowned."""
    if not model.curves or not (seqs := _disowned(journal, subject, model.curves)):
        return model
    named = ", ".join(map(str, seqs[:_MOST_NAMED])) + (", and so on" if len(seqs) > _MOST_NAMED else "")
    curves = counted(len(seqs), "curve")
    why = f"It learned from {curves} since struck out or labelled as a fault ({named}), so train again."
    if not model.fitness.fit_to_use:
        why = f"{model.fitness.why} {why}"
    return replace(model, fitness=Fitness(fit_to_use=False, why=why, next_step="Look at the curves, and train again."))


def _disowned(journal: Journal, subject: Subject, curves: LearnedCurves) -> list[int]:
    """Return the learned curves that are now struck out, and those learned as good that now have a fault's label."""
    query = "SELECT seq FROM marks WHERE kind = 'label' AND subject BETWEEN ? AND ?"
    newest_labels = journal.stored_rows([seq for (seq,) in journal.query(query, [curves.first_seq, curves.last_seq])])
    left_out, faults = set(curves.left_out), set(curves.faults)
    seqs = []
    for row in newest_labels:
        assert isinstance(row.entry.event, Label)
        seq, label = row.entry.event.record_seq, row.entry.event.label
        is_new_fault = label and not is_good(label) and seq not in faults
        if seq not in left_out and (is_struck_out(label) or is_new_fault):
            seqs.append(seq)
    return [
        row.entry.seq
        for row in journal.stored_rows(seqs)
        if isinstance(row.entry.event, Curve)
        and row.shape.is_measurement
        and row.verdict
        and (row.verdict.source, program_key(row.verdict.program)) == (subject.source, subject.program)
    ]
