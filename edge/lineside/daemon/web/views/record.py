"""One record in full: its curve, each value beside the limits that were in force, and what each check said."""

from msgspec import Struct

from lineside.checks.model import Model
from lineside.config import Config
from lineside.core.errors import UserError
from lineside.core.records import TIGHTENING, Finding, Outcome
from lineside.core.text import capitalised
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.curves import CurvePlot, curve_plot
from lineside.daemon.web.views.rows import ListRow, channel_name, limits_in, record_row, value_words
from lineside.daemon.web.views.scores import score_words, summary_of
from lineside.daemon.web.views.words import OUTCOME_WORDS, Said, Tone, badge, joined, moment, with_detail
from lineside.journal.found import FoundRecord
from lineside.reports.printing.words import HASH_CHARS
from lineside.reports.printing.words import limits as limits_words


class ValueShown(Struct, frozen=True):
    name: str
    value: Said
    limits: str


class FindingShown(Struct, frozen=True):
    check: str
    badge: Said
    words: str
    score: str
    model: str


class RecordShown(Struct, frozen=True, kw_only=True):
    row: ListRow
    plot: CurvePlot | None
    values: list[ValueShown]
    findings: list[FindingShown]
    facts: list[str]
    config: str  # SHA-256
    config_words: str


def record(context: ViewContext, query: Query) -> RecordShown:
    seq = query.number("seq") or 0
    if not (found := context.search.record(seq)):
        raise UserError(f"the journal has no record with the number {seq}")
    verdict = found.verdict
    config = context.config_of(verdict.config)
    return RecordShown(
        row=record_row(context, found, with_curve=False),
        plot=curve_plot(context, found),
        values=[_value(context, found, channel, config) for channel in {**found.numbers, **found.texts}],
        findings=[_finding(context, found, finding) for finding in verdict.findings],
        facts=_facts(context, found),
        config=verdict.config,
        config_words=f"Configuration {verdict.config[:HASH_CHARS]}",
    )


def _value(context: ViewContext, found: FoundRecord, channel: str, config: Config | None) -> ValueShown:
    name, value = channel_name(context, found.verdict.source, channel), value_words(found, channel, config)
    if channel in found.texts or found.operation not in ("", TIGHTENING):
        return ValueShown(name, Said(value), "")
    drawing, warning = limits_in(config, found.verdict, channel)
    number, unit = found.numbers[channel], found.units[channel]
    tone: Tone = "plain"
    if drawing.excludes(number):
        tone = "nok"
    elif warning.excludes(number):
        tone = "warn"
    warns = limits_words(warning, unit)
    return ValueShown(
        name, Said(value, tone), joined(limits_words(drawing, unit), f"warning: {warns}" if warns else "")
    )


def _finding(context: ViewContext, found: FoundRecord, finding: Finding) -> FindingShown:
    verdict, running = found.verdict, context.running_check(found.station, finding.name)
    # An alarm level of today says nothing of a score that another configuration or model gave.
    is_current = verdict.config == context.config.sha256 and finding.model in {"", *context.running_models}
    summary = summary_of(running, verdict.program, verdict.position) if running and is_current else {}
    title = context.titles.check(found.station, finding.name, finding.check)
    return FindingShown(
        f"{title} (in shadow)" if finding.shadow else title,
        badge(finding.outcome),
        "" if finding.outcome is Outcome.OK else capitalised(finding.words()),
        score_words(finding, summary),
        model_words(finding.model),
    )


def model_words(sha256: str) -> str:
    """Return a model's short hash, and while it is in use, what it was trained on."""
    if not sha256:
        return ""
    model = Model.loaded.get(sha256)
    return f"Model {sha256[:HASH_CHARS]}" + (f", trained on {model.card.data}" if model else "")


def _facts(context: ViewContext, found: FoundRecord) -> list[str]:
    facts, source = [], context.titles.device(found.verdict.source)
    if found.controller:
        facts.append(f"The controller said {OUTCOME_WORDS[found.controller]}.")
    if ack := found.acknowledged:
        facts.append(with_detail(f"Acknowledged by {ack.by}, {moment(ack.time_s, ack.clock_set)}", ack.cause))
    if label := found.label:
        facts.append(f"Labelled {label.event.label} by {label.event.by}, {moment(label.time_s, label.clock_set)}")
    if found.verdict.record != str(found.seq):
        facts.append(f"To find it in the device's own log: {source} counts it as {found.verdict.record}.")
    return facts
