"""Reads what a `lineside train` call names, and makes a job of each program's records."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lineside.checks.columns import category
from lineside.core.errors import UserError
from lineside.core.records import MAX_PROGRAMS, TIGHTENING, Curve, Outcome, Reading, Record, channel_key, program_key
from lineside.files.controller_words import PROGRAM_NAME
from lineside.files.dataset import Dataset, read_labelled
from lineside.files.history import TrainingRange
from lineside_training.estimators.progress import stage
from lineside_training.flow.call import Call
from lineside_training.jobs.job import GOOD, Example, Job
from lineside_training.jobs.labels import good_label, listed, with_one_word_for_good

LABEL_COLUMNS = frozenset({"label", "class"})


@dataclass(frozen=True)
class TrainingData:
    """All that a call has to train on."""

    jobs: list[Job]
    notes: list[str]  # what was left out, and how the labels were read


def load(
    call: Call,
    *,
    example: Example | None = None,
    takes: type[Record] = Reading,
    needs_good: bool = True,
    all_faults: bool = False,
) -> TrainingData:
    """Return a job for each program. `7` and `007` are one. Raises UserError if there is nothing to train on."""
    return jobs_of(_read(call, example, takes), call, takes=takes, needs_good=needs_good, all_faults=all_faults)


def jobs_of(
    dataset: Dataset, call: Call, *, takes: type[Record], needs_good: bool = True, all_faults: bool = False
) -> TrainingData:
    """Do the same for records that have been read already."""
    records, labels = dataset.records, dataset.labels
    _check_ignored(call.ignore, records)

    left_out = Counter(dataset.not_learned)
    places: dict[str, list[int]] = defaultdict(list)
    for place, record in enumerate(records):
        if why := _unfit(record, takes, labelled=labels is not None and place not in dataset.assumed):
            left_out[why] += 1
        else:
            places[program_key(record.program)].append(place)
    notes = [dataset.left_out] if dataset.left_out else []
    notes += [f"Left out: {count:,} {why}." for why, count in left_out.items() if count]
    if not places:
        raise UserError(" ".join(["there is nothing to train on.", *notes]))
    if missing := [program for program in call.programs if program_key(program) not in places]:
        raise UserError(" ".join([f"--program {missing[0]}: there is nothing of it to train on.", *notes]))
    if len(places) > MAX_PROGRAMS:
        raise UserError(f"the data has {len(places):,} programs, and a model holds at most {MAX_PROGRAMS:,}")

    good: str | None = GOOD
    ignore = call.ignore
    if labels is None:
        if call.good is not None:
            raise UserError("--good names a label, so it needs --labels or --label-column")
        labels = [GOOD] * len(records)
        ignore += _idle_label_columns(records, ignore)
        notes.append("There are no labels, so the records are taken as good.")
    else:
        labels = with_one_word_for_good(labels, call.good)
        kept = [place for program in places.values() for place in program]
        good = None if all_faults else good_label([labels[place] for place in kept], call.good, required=needs_good)
        notes.append(_about_labels([labels[place] for place in kept if place not in dataset.assumed], len(kept), good))
    jobs = [
        Job(
            records=[records[place] for place in chosen],
            labels=[labels[place] for place in chosen],
            groups=dataset.groups and [dataset.groups[place] for place in chosen],
            journal_numbers=dataset.journal_numbers and [dataset.journal_numbers[place] for place in chosen],
            good_label=good,
            program=program,
            false_alarm_every=call.false_alarm_every,
            ignore=ignore,
            seed=call.seed,
        )
        for program, chosen in places.items()
    ]
    return TrainingData(jobs, notes)


def _about_labels(given: list[str], records: int, good: str | None) -> str:
    """Return the sentences that tell the labels which people gave from those that are only assumed."""
    meaning = "None is taken as good" if good is None else f"{good!r} is taken as good"
    if len(given) == records:
        return f"Labels: {listed(Counter(given))}. {meaning}."
    assumed = f"Assumed to be good, as nothing speaks against them: {records - len(given):,}."
    return f"Labels that people gave: {listed(Counter(given)) or 'none'}. {assumed}"


def _read(call: Call, example: Example | None, takes: type[Record]) -> Dataset:
    if call.example and example:
        records, labels = example(call.seed)
        return Dataset(list(records), None if labels is None else list(labels), groups=None)
    if not call.files:
        raise UserError("name a FILE to train on" + (", or give --example" if example else ""))
    wanted = TrainingRange(since_s=call.since_s, until_s=call.until_s, programs=call.programs)
    with stage("reading"):
        return read_labelled(
            call.files,
            call.options,
            call.labels,
            call.label_column,
            curves=takes is Curve,
            wanted=wanted,
            good=call.good,
        )


def _check_ignored(ignore: Sequence[str], records: Sequence[Record]) -> None:
    if not ignore:
        return
    names = list(dict.fromkeys(name for record in records for name in record.values))
    known = {channel_key(name) for name in (*names, "id", "time", "program", "part")}
    for name in ignore:
        if channel_key(name) not in known and not PROGRAM_NAME.fullmatch(name):
            raise UserError(f"--ignore {name!r}: there is no such column among {', '.join(map(repr, names[:40]))}")


def _idle_label_columns(records: Sequence[Record], ignore: Sequence[str]) -> tuple[str, ...]:
    """Return the columns of labels that nobody named. As measurements, they would pass every fault as good."""
    keys = LABEL_COLUMNS - {channel_key(name) for name in ignore}
    names = tuple(name for name in records[0].values if channel_key(name) in keys)
    for name in names:
        if len(found := Counter(category(record.values.get(name, "")) for record in records)) > 1:
            raise UserError(
                f"column {name!r} seems to hold labels: {listed(found)}. Give --label-column {name} to learn from "
                f"them, or --ignore {name} to take every row as good"
            )
    return names


def _unfit(record: Record, takes: type[Record], *, labelled: bool) -> str:
    """Return why nothing can be learned from the record, to follow a count."""
    if not isinstance(record, takes):
        return f"that are {'readings, not curves' if takes is Curve else 'curves, not readings'}"
    if record.fault:
        return "that came incomplete"
    if isinstance(record, Curve):
        if record.operation != TIGHTENING:
            return "that were no tightening"
        if record.flaw():
            return "that are empty, flat, cut short or not a number"
        if record.controller == Outcome.NOK and not labelled:
            return "that the controller rejected"
    return ""
