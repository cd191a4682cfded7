"""A visit's operations on the sheet: a table of them, and their curves."""

from collections.abc import Iterator, Sequence

from lineside.config.drawing import LimitPair
from lineside.core.numbers import format_number
from lineside.core.records import (
    ABOUT_CURVE_CHANNELS,
    PEAK_TORQUE,
    TIGHTENING,
    TOTAL_ANGLE,
    VALUE,
    Outcome,
    channel_words,
)
from lineside.journal.found import Acknowledgement
from lineside.reports.drawing.chart import Chart
from lineside.reports.drawing.html import Html
from lineside.reports.part_record.record import CurveOutline, Measured, Operation, PartVisit
from lineside.reports.printing import words
from lineside.reports.printing.blocks import Across, Block, Cell, Figures, Row, Table, TableColumn, Toned
from lineside.reports.printing.words import OUTCOME_TONES, OUTCOME_WORDS

_ALWAYS_SHOWN = (PEAK_TORQUE, TOTAL_ANGLE)  # of a curve's channels; the others only if they have limits
_CURVE_DIGITS, _READING_DIGITS = 4, 7
_CURVE_COLOURS = {Outcome.OK: "blue", Outcome.WARN: "amber", Outcome.UNJUDGED: "amber", Outcome.NOK: "red"}


def _is_judged(operation: Operation) -> bool:
    return operation.kind in ("reading", TIGHTENING)


def name(operation: Operation, others: Sequence[Operation]) -> str:
    """Return what people call an operation, such as "Nutrunner, position 3, attempt 2"."""
    pieces = [operation.source_title]
    if not _is_judged(operation):
        pieces.append(operation.kind)
    # A gauge's only reading has a position too, which would tell nothing.
    has_several = any(one.source == operation.source and one.position != operation.position for one in others)
    if operation.position and (operation.kind != "reading" or has_several):
        pieces.append(f"position {operation.position}")
    if operation.attempt > 1:
        pieces.append(f"attempt {operation.attempt}")
    if operation.cancelled:
        pieces.append("cancelled")
    return ", ".join(pieces)


def reasons(operation: Operation, with_shadow: bool = False) -> list[str]:
    """Return what was found against an operation. That no check judges a loosening is nothing against it."""
    against = (finding for finding in operation.findings if finding.outcome is not Outcome.OK)
    return [
        finding.words()
        for finding in against
        if (with_shadow or not finding.shadow) and (_is_judged(operation) or finding.check != "record")
    ]


def acknowledged(ack: Acknowledgement, visit: PartVisit) -> str:
    """Return who acknowledged an alarm, when, and with what cause."""
    text = f"acknowledged by {ack.by} at {words.time_near(visit.time_s, ack.time_s)}"
    return f"{text}: {ack.cause}" if ack.cause else text


def programs(visit: PartVisit) -> list[str]:
    return list(dict.fromkeys(operation.program for operation in visit.operations if operation.program))


def table(visit: PartVisit) -> Table:
    """Return the visit's operations in their order. Each names its program, unless all have the same."""
    rows: list[Row] = []
    has_several_programs = len(programs(visit)) > 1
    for operation in visit.operations:
        what = name(operation, visit.operations)
        if has_several_programs and operation.program:
            what += f", program {operation.program}"
        values = ", ".join(
            _value(value, operation) for value in operation.values if _is_worth_showing(value, operation)
        )
        when = words.time_near(visit.time_s, operation.time_s)
        rows.append([str(operation.seq), when, what, values, _outcome(operation)])
        if remarks := _remarks(operation, visit):
            rows.append(Across(remarks))
    columns = [TableColumn("No.", "number"), TableColumn("Time"), TableColumn("Operation")]
    return Table(
        [*columns, TableColumn("Values (and the limits in force)", "prose"), TableColumn("Result")], rows, "lines"
    )


def _is_worth_showing(value: Measured, operation: Operation) -> bool:
    has_limits = any(limit is not None for limit in (value.low, value.high, value.warn_low, value.warn_high))
    if operation.kind == "reading" or has_limits or value.channel in _ALWAYS_SHOWN:
        return True
    has_summary = any(other.channel in _ALWAYS_SHOWN for other in operation.values)
    return value.channel in ABOUT_CURVE_CHANNELS and not has_summary  # a controller's values, without their curve


def _value(value: Measured, operation: Operation) -> str:
    drawing, warning = LimitPair(value.low, value.high), LimitPair(value.warn_low, value.warn_high)
    text = value.value
    if not isinstance(text, str):
        digits = _READING_DIGITS if operation.kind == "reading" else _CURVE_DIGITS
        text = format_number(text, value.unit, digits=digits, apart_from=(*drawing, *warning))
    if value.channel != VALUE:
        text = f"{channel_words(value.channel)} {text}"
    limits = [words.limits(drawing, "")] if drawing != LimitPair() else []
    if warning != LimitPair():
        limits.append(f"without warning: {words.limits(warning, '')}")
    return f"{text} ({'; '.join(limits)})" if limits else text


def _outcome(operation: Operation) -> Cell:
    if not (_is_judged(operation) or reasons(operation)):
        return ""
    outcome = OUTCOME_WORDS[operation.outcome]
    if operation.cancelled:
        return Toned(f"{outcome}, then cancelled", "faint")
    return Toned(outcome, OUTCOME_TONES[operation.outcome])


def _remarks(operation: Operation, visit: PartVisit) -> list[str | Toned]:
    lines: list[str | Toned] = [*reasons(operation, with_shadow=True)]
    if operation.controller is Outcome.OK and operation.outcome is Outcome.NOK:
        lines.append(Toned("the controller had passed it", "faint"))
    if operation.drift_acknowledged:
        lines.append(Toned(f"the drift was {acknowledged(operation.drift_acknowledged, visit)}", "faint"))
    if operation.bypassed:
        lines.append(Toned("during a bypass", "doubt"))
    return lines


def curves(operations: Sequence[Operation], title: str) -> Iterator[Block]:
    """Yield a chart for each operation that has a curve."""
    if charts := [_chart(one, one.curve, operations) for one in operations if one.curve]:
        yield Figures(
            title, "Green is the model's good band, and dashed lines are the limits of the peak torque.", charts
        )


def _chart(operation: Operation, curve: CurveOutline, others: Sequence[Operation]) -> Html:
    title = f"No. {operation.seq}: {name(operation, others)}"
    if _is_judged(operation):
        title += f": {OUTCOME_WORDS[operation.outcome]}"
    chart = Chart(title, x="angle, deg", y="torque, Nm", width=320, height=170)
    if curve.band:
        chart.band(*curve.band)
    for value in operation.values:
        for limit in (value.low, value.high) if value.channel == PEAK_TORQUE else ():
            if limit is not None:
                chart.rule(y=limit)
    colour = _CURVE_COLOURS[operation.outcome] if _is_judged(operation) else "grey"
    return chart.line(curve.angle_deg, curve.torque_nm, colour=colour).html()
