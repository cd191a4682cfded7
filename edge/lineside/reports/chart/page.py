"""Puts the charts on one self-contained page, which opens with their verdict."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from lineside.checks.spc.nelson import RULES
from lineside.reports.chart import summary as words
from lineside.reports.chart.figures import figures
from lineside.reports.chart.plan import Charted
from lineside.reports.chart.verdict import LEVELS, Level
from lineside.reports.drawing import html

MAX_DRAWN = 50  # charts; the others get their verdict and figures alone
_MAX_LISTED = 50
_COLOURS = {"good": "green", "doubt": "amber", "bad": "red"}


class ChartSection(Struct, frozen=True):
    """One series' part of the page, with its verdict for the overview."""

    title: str
    level: Level
    headline: str
    parts: list[html.Html]


def section(charted: Charted, summary: words.Summary, *, drawn: bool) -> ChartSection:
    """Return a series' section. Unless it is `drawn`, it has only its verdict and its table of figures."""
    verdict = summary["verdict"]
    parts = [html.verdict(_COLOURS[verdict["level"]], verdict["headline"], *verdict["reasons"])]
    parts += map(html.warning, summary["notes"])
    if drawn:
        parts += [*figures(charted, summary), *_outside(charted, summary), *_signals(summary)]
    parts.append(html.section("Figures", html.facts(words.facts(charted, summary))))
    return ChartSection(words.title(charted.series), verdict["level"], verdict["headline"], parts)


def section_without_chart(title: str, why: str) -> ChartSection:
    return ChartSection(title, "doubt", "No chart", [html.warning(f"No chart: {why}.")])


def whole(name: str, sections: Sequence[ChartSection], left_out: str) -> html.Html:
    """Return the page. `left_out` is a sentence about the files' rows that are no records."""
    parts = [*_overview(sections)] if len(sections) > 1 else []
    for number, one in enumerate(sections):
        parts.append(html.tag("div", html.section(one.title, *one.parts, level=2), id=f"chart-{number}"))
    if left_out:
        parts.append(html.note(left_out))
    return html.page(f"Control charts of {name}", *parts)


def _overview(sections: Sequence[ChartSection]) -> Iterator[html.Html]:
    """Yield the verdict on all charts together, and a line for each, the worst first."""
    ranked = sorted(enumerate(sections), key=lambda pair: -LEVELS.index(pair[1].level))
    level = ranked[0][1].level
    count = sum(one.level == level for one in sections)
    headline = {
        "good": f"All {len(sections):,} charts are fine",
        "doubt": f"Something to look at on {count:,} of {len(sections):,} charts",
        "bad": f"Bad parts, or a process that will make some, on {count:,} of {len(sections):,} charts",
    }[level]
    yield html.verdict(_COLOURS[level], headline)
    rows = (
        (
            html.tag("a", one.title, href=f"#chart-{number}"),
            html.tag("span", one.headline, style=f"color:var(--{_COLOURS[one.level]})"),
        )
        for number, one in ranked
    )
    yield html.table(("chart", "verdict"), rows)


def _outside(charted: Charted, summary: words.Summary) -> Iterator[html.Html]:
    """Yield the table of values outside the drawing's limits, if there are any."""
    places = np.flatnonzero(charted.outside)
    if len(places):
        values, width = charted.series.values.ravel(), charted.series.values.shape[1]
        rows = (
            (
                place // width + 1,
                charted.series.ids[place // width],
                words.value_text(values[place], summary),
                "too low" if charted.low is not None and values[place] < charted.low else "too high",
            )
            for place in places[-_MAX_LISTED:].tolist()
        )
        heading = _heading("Outside the drawing's limits", len(places))
        yield html.section(heading, html.table(("part", "id", "value", ""), rows))


def _signals(summary: words.Summary) -> Iterator[html.Html]:
    """Yield the table of signals, if there are any."""
    if signals := summary["signals"]:
        rows = (
            (signal["point"], signal["id"], words.value_text(signal["value"], summary), _in_words(signal, summary))
            for signal in signals[-_MAX_LISTED:]
        )
        meaning = "A signal is a point that is unusual for this process. It does not say that the part is bad."
        yield html.section(
            _heading("Signals", len(signals)), meaning, html.table(("point", "id", "value", "why"), rows)
        )


def _in_words(signal: words.Summary, summary: words.Summary) -> str:
    reasons = [f"{RULES[rule].text} (rule {rule})" for rule in signal["rules"]]
    if signal["spread"]:
        reasons.append(f"{summary['spread']['chart']} beyond its limits")
    return "; ".join(reasons)


def _heading(text: str, count: int) -> str:
    return text if count <= _MAX_LISTED else f"{text}: the last {_MAX_LISTED} of {count:,}"
