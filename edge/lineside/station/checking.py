"""One configured check at work, across all the programs and positions that come by."""

import copy
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lineside.checks.base import Check, CheckSettings, LearnedSettings
from lineside.checks.model import Model
from lineside.core.errors import UserError
from lineside.core.records import MAX_PROGRAMS, RECORDED, Curve, Finding, Outcome, Record, program_key
from lineside.core.status import CheckStatus
from lineside.station.setup import CheckConfig

log = logging.getLogger(__name__)

Models = Mapping[str, Model]  # by `model_name`
Stream = tuple[str, str]  # a program, and a position if the check keeps those apart
SHIPPED = "shipped:"
UNKNOWN_PROGRAM = "unknown program"
UNKNOWN_POSITION = "unknown position"


def model_name(settings: CheckSettings) -> str:
    """Return the name of the check's model in the configuration, or "" for a check that has none."""
    if not isinstance(settings, LearnedSettings) or not settings.complete():
        return ""
    return settings.model or SHIPPED + settings.shipped_model


class CheckState(Struct):
    """What a check has learned at the line."""

    subject: str  # what the check read: a baseline of something else is of no use
    streams: dict[Stream, Any]


class _Refusal(Check):
    """Stands in for a check that has nothing to judge by, and says so of every record."""

    def __init__(self, kind: str, label: str, reason: str) -> None:
        self._finding = Finding(check=kind, outcome=Outcome.UNJUDGED, label=label, reason=reason)

    def judge(self, records: Sequence[Record]) -> list[Finding]:
        return [self._finding] * len(records)


class _Judge(Struct):
    """The check for one stream, with the settings and the model that it was built from."""

    check: Check
    settings: CheckSettings
    model_sha256: str
    only_channel: str  # that it reads, or "" if it reads whole records

    def reads(self, record: Record) -> bool:
        return not self.only_channel or self.only_channel in record.values or type(record) is Curve

    def is_learning(self) -> bool:
        return not self.settings.shadow and bool(self.check.summary().get("parts_needed"))


class StationCheck:
    """Keeps a separate `Check` for each program, so that a changeover is not a shift."""

    def __init__(self, config: CheckConfig, models: Models) -> None:
        self.config, self.name, self._models = config, config.name, models
        self.subject = " ".join([config.default.kind, *config.sources, config.default.channel])
        self._judges: dict[Stream, _Judge] = {}
        self._listed_positions = {position for _, position in config.positions}
        own_models = {models.get(model_name(settings)) for settings in config.variants()}
        self._has_models_by_position = any(
            card.positions for model in own_models if model for card in model.graph_cards
        )
        self._has_failed = False
        self._try_all()
        first = self._build(("", ""))
        self._begins_by_learning = first.is_learning()
        model = models.get(model_name(config.default))
        self.depends_on_program = bool(config.programs or (model and any(model.card.programs)))
        self.keeps_baselines = first.check.state() is not None

    def _try_all(self) -> None:
        """Build the check for every stream that is named, so that a model that does not fit stops start-up."""
        model = self._models.get(model_name(self.config.default))
        programs = {"", *self.config.programs, *(model.card.programs if model else ())}
        streams = {*((program, "") for program in programs), *self.config.positions}
        for program in programs:
            streams.update((program, position) for position in self._positions_with_models(program))
        for program, position in streams:
            settings = self._build((program, position)).settings
            own_model = self._models.get(model_name(settings))
            untrained = own_model and own_model.program_for(program) is None
            if untrained and program in self.config.programs and not settings.shadow:
                raise UserError(f"{self.name}: {model_name(settings)} was not trained on program {program!r}")

    def _positions_with_models(self, program: str) -> list[str]:
        """Return one position for each of the models that this program has by position."""
        model = self._models.get(model_name(self.config.settings(program)))
        if not model or (known := model.program_for(program)) is None:
            return []
        return [position for card in model.card.programs[known].by_position for position in card.positions[:1]]

    def stream(self, program: str, position: str) -> Stream:
        """Return the stream that a record of this program and position is judged in."""
        position = program_key(position)
        kept_apart = position and (position in self._listed_positions or self._keeps_positions_apart(program))
        return program_key(program), position if kept_apart else ""

    def _keeps_positions_apart(self, program: str) -> bool:
        settings = self.config.settings(program)
        if settings.by_position:
            return True
        model = self._models.get(model_name(settings)) if self._has_models_by_position else None
        return model is not None and model.goes_by_position(program)

    def depends_on_position(self) -> bool:
        by_settings = self._listed_positions or any(settings.by_position for settings in self.config.variants())
        return bool(by_settings) or self._has_models_by_position

    def judge_one(self, record: Record, learn: bool = True) -> Finding | None:
        """Judge a record, or return None if it holds only other channels.

        Without `learn` it leaves no trace in baselines and windows.
        """
        judge = self._judge_of(record)
        if not (judge and judge.reads(record)):
            return None
        before = None if learn else copy.deepcopy(judge.check.state())
        try:
            finding = judge.check.judge_one(record)
        except Exception as error:
            finding = self._failure(judge, error)
        if not learn:
            judge.check.restore(before)
        return self._stamped(finding, judge)

    def judge(self, records: Sequence[Record]) -> list[Finding | None]:
        """Judge records of one program and position together, which is quicker, and learn from them."""
        if not (judge := self._judge_of(records[0])):
            return [None] * len(records)
        own = [record for record in records if judge.reads(record)]
        try:
            findings = judge.check.judge(own) if own else []
        except Exception as error:
            findings = [self._failure(judge, error)] * len(own)
        stamped: list[Finding | None] = [self._stamped(finding, judge) for finding in findings]
        if len(own) == len(records):
            return stamped
        by_record = dict(zip(map(id, own), stamped, strict=True))
        return [by_record.get(id(record)) for record in records]

    def _judge_of(self, record: Record) -> _Judge | None:
        """Return what judges the record's stream, or None for a trial that has no model for its program."""
        if self.config.is_trial and not self.config.settings(record.program).complete():
            return None
        judge = self._judges.get((record.program, record.position))  # most records name their stream as it is
        if judge is None:
            stream = self.stream(record.program, record.position)
            judge = self._judges.get(stream) or self._admit(stream)
        if self._listed_positions and not record.position:
            return self._refusing(judge, UNKNOWN_POSITION, "its position is not known, and the settings go by it")
        return judge

    def refuse_unknown_program(self, record: Record) -> Finding | None:
        """Return the finding for a record whose program was never named, where the verdict would depend on it."""
        judge = self._refusing(self._build(("", "")), UNKNOWN_PROGRAM, "nothing named its program")
        return self._stamped(judge.check.judge_one(record), judge) if judge.reads(record) else None

    def _failure(self, judge: _Judge, error: Exception) -> Finding:
        """Return the finding for a bug of ours, since the other checks and the journal must carry on."""
        if not self._has_failed:
            log.exception("%s failed", self.name)
        self._has_failed = True
        reason = f"the check failed: {error!r}"
        return Finding(check=judge.settings.kind, outcome=Outcome.UNJUDGED, label="failed", reason=reason)

    def _stamped(self, finding: Finding, judge: _Judge) -> Finding:
        """Return the finding with what the configuration says of it: its name, its severity and what it holds."""
        settings, outcome, holds = judge.settings, finding.outcome, False
        if outcome is Outcome.NOK or outcome is Outcome.WARN:
            outcome = Outcome(settings.severity) if settings.severity else outcome
            holds = outcome is Outcome.NOK if settings.interlock is None else settings.interlock
        return replace(
            finding, outcome=outcome, name=self.name, shadow=settings.shadow, interlock=holds, model=judge.model_sha256
        )

    def _admit(self, stream: Stream) -> _Judge:
        judge = self._build(stream)
        if isinstance(judge.check, _Refusal):
            return judge
        if len(self._judges) >= MAX_PROGRAMS:
            return self._refusing(judge, UNKNOWN_PROGRAM, f"a check follows at most {MAX_PROGRAMS} programs")
        return self._judges.setdefault(stream, judge)

    def hand_baseline_to(self, program: str) -> None:
        """Give a baseline that was learned while no program was known to the first program that is."""
        if self._judges.keys() == {("", "")} and (learned := self._judges["", ""].check.state()) is not None:
            del self._judges["", ""]
            self._admit(self.stream(program, "")).check.restore(learned)

    def _refusing(self, judge: _Judge, label: str, reason: str) -> _Judge:
        if not self._has_anything_to_judge_by():
            return judge
        return replace(judge, check=_Refusal(judge.settings.kind, label, reason))

    def _has_anything_to_judge_by(self) -> bool:
        return any(settings.complete() for settings in self.config.variants())

    def _build(self, stream: Stream) -> _Judge:
        program, position = stream
        settings = self.config.settings(program, position)
        model = self._models.get(model_name(settings))
        fitted = model.fitted(program, position) if model else None
        check: Check
        if not self._has_anything_to_judge_by():
            check = _Refusal(settings.kind, RECORDED, "recorded only: the check has no model yet")
        elif self.config.records_the_untaught and not model:
            check = _Refusal(settings.kind, RECORDED, "recorded only: this program has not been taught yet")
        elif model and not fitted and model.goes_by_position(program):
            unknown = "its position is not known, and the model goes by it"
            check = _Refusal(
                settings.kind, UNKNOWN_POSITION, f"no model for position {position}" if position else unknown
            )
        elif not settings.complete() or (model and not fitted):
            lacking = "model" if isinstance(settings, LearnedSettings) else "limits"
            which = f"program {program}" if program else "a record that names no program"
            if self._listed_positions and not model:
                which = f"this position in program {program}" if program else "this position"
            check = _Refusal(settings.kind, UNKNOWN_PROGRAM, f"no {lacking} for {which}")
        else:
            check = settings.build(fitted)
        only_channel = settings.channel if settings.takes == "channel" else ""
        return _Judge(check, settings, model.sha256 if model else "", only_channel)

    def needs_model_for(self, program: str) -> bool:
        """Whether it is a tightening check that is not in shadow for this program."""
        return self.config.default.kind == "tightening" and not self.config.settings(program).shadow

    def has_model_for(self, program: str) -> bool:
        """Whether a model judges this program in earnest."""
        settings = self.config.settings(program)
        model = self._models.get(model_name(settings))
        return model is not None and not settings.shadow and model.program_for(program) is not None

    def learning(self) -> list[bool]:
        """Return whether it is learning: for each stream that has come by, or else for the first that will."""
        return [judge.is_learning() for judge in self._judges.values()] or [self._begins_by_learning]

    def answers_to(self, which: str) -> bool:
        """Whether a person who names this check, kind or source means it."""
        return self.config.answers_to(which)

    def relearn(self, which: str, program: str | None) -> list[Stream]:
        """Forget the baselines of one program or of all, and return the streams that start again."""
        if not self.answers_to(which):
            return []
        chosen = [stream for stream in self._judges if program is None or program_key(program) == stream[0]]
        return [stream for stream in chosen if self._judges[stream].check.relearn()]

    def state(self) -> CheckState:
        states = {stream: judge.check.state() for stream, judge in self._judges.items()}
        return CheckState(self.subject, {stream: state for stream, state in states.items() if state is not None})

    def restore(self, state: CheckState) -> None:
        if state.subject == self.subject:
            for stream, own in state.streams.items():
                if self.stream(*stream) == stream:  # or the positions are no longer kept apart
                    self._admit(stream).check.restore(own)

    def budget(self) -> float | None:
        """Return the records to one false alarm, for the program that has them most often."""
        budgets = []
        for settings in self.config.variants():
            model = self._models.get(model_name(settings))
            budgets.append(settings.budget(model.card.false_alarm_every if model else None))
        return min(filter(None, budgets), default=None)

    def status(self) -> CheckStatus:
        programs: dict[str, dict[str, Any]] = {}
        positions: dict[str, dict[str, dict[str, Any]]] = {}
        for (program, position), judge in self._judges.items():
            if position:
                positions.setdefault(program, {})[position] = judge.check.summary()
            else:
                programs[program] = judge.check.summary()
        default = self.config.default
        return CheckStatus(
            name=self.name,
            kind=default.kind,
            sources=list(self.config.sources),
            channel=default.channel,
            shadow=self.config.is_in_shadow(),
            false_alarm_every=self.budget(),
            programs=programs,
            positions=positions,
        )
