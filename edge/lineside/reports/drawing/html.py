"""HTML in which text stays text: whatever is not already `Html` is escaped."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from lineside.core.numbers import format_number

_STYLE = """
:root{--ink:#1c2430;--faint:#5d6877;--rule:#dde2e8;--paper:#fff;--wash:#f4f6f9;--blue:#2166ac;--red:#c9302c;
--green:#2b8a4b;--amber:#c77c02;--purple:#7b52ab;--teal:#12909c;--brown:#8c5a3c;--pink:#c2458f;--grey:#8a94a1}
@media screen and (prefers-color-scheme:dark){:root{--ink:#e4e8ee;--faint:#9aa5b3;--rule:#333c48;--paper:#161b22;
--wash:#1f2630;--blue:#6aa9e9;--red:#f0716c;--green:#5cc480;--amber:#edb043;--purple:#b294dd}}
body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:60rem;margin:2rem auto;
padding:0 1rem;overflow-wrap:break-word}
h1{font-size:1.6rem}h2{font-size:1.25rem;margin-top:2.2rem;border-bottom:1px solid var(--rule)}
h3{font-size:1.05rem;margin:1.6rem 0 .4rem}
.table{overflow-x:auto;margin:.8rem 0}table{border-collapse:collapse;font-variant-numeric:tabular-nums}
th,td{padding:.25rem .8rem;text-align:left;vertical-align:top;border-bottom:1px solid var(--rule)}
th{color:var(--faint);font-weight:600}.number{text-align:right}
.note,.warning{padding:.5rem .9rem;background:var(--wash);border-left:4px solid var(--blue)}
.warning{border-color:var(--amber)}
.panels{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(24rem,100%),1fr));gap:0 1rem}
figure{margin:1rem 0;break-inside:avoid;container-type:inline-size}figcaption{font-weight:600}
.plot{padding-right:18px}.plot>svg{display:block;overflow:visible}.plot path{vector-effect:non-scaling-stroke}
@container (max-width:36rem){.spare{display:none}}@media (max-width:36rem){th,td{padding:.25rem .4rem}}
.verdict{padding:.7rem 1rem;margin:1rem 0;background:var(--wash);border-left:8px solid}.verdict p{margin:.3rem 0}
.verdict strong{display:block;font-size:1.2rem}a{color:var(--blue)}
svg text{fill:var(--faint);font-size:12px}.grid{stroke:var(--rule)}
.legend{color:var(--faint);font-size:.87rem}.legend span{margin-right:1.1rem;display:inline-block}
.legend i{display:inline-block;width:.75em;height:.75em;margin-right:.35em;border-radius:2px;background:currentColor}
.legend .dot{border-radius:50%}.legend .line,.legend .dashed{width:1.4em;height:0;vertical-align:middle;background:none;
border-top:2px solid;border-radius:0}.legend .dashed{border-top-style:dashed}
"""


class Html(str):
    """Markup that is safe as it stands."""


def join(parts: Iterable[object]) -> Html:
    """Put parts together, and escape each that is not `Html`."""
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """Return an element. In an attribute's name, `class_` is class and `stroke_width` is stroke-width.

    An attribute of None is left out.
    """
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{join(children)}</{name}>")


def paragraph(*text: object) -> Html:
    return tag("p", *text)


def note(*text: object) -> Html:
    return tag("p", *text, class_="note")


def warning(*text: object) -> Html:
    return tag("p", *text, class_="warning")


def verdict(colour: str, headline: str, *sentences: object) -> Html:
    """Return the box that opens a report, and says in plain words what it comes to."""
    heading = tag("strong", headline, style=f"color:var(--{colour})")
    return tag("div", heading, *map(paragraph, sentences), class_="verdict", style=f"border-color:var(--{colour})")


def section(title: str, *children: object, level: int = 3) -> Html:
    """Return a titled section. A child that is plain text becomes a paragraph."""
    blocks = (child if isinstance(child, Html) else paragraph(child) for child in children)
    return tag("section", tag(f"h{level}", title), *blocks)


def panels(*charts: Html) -> Html:
    """Put charts side by side where there is room. Draw them about 460 wide."""
    return tag("div", *charts, class_="panels")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    """Return a table. Floats get four digits. A column that holds numbers is aligned to the right."""
    texts = [[_cell(value) for value in row] for row in rows]
    aligned = ["number" if _numeric(column) else None for column in zip(*texts, strict=True)] or [None] * len(header)
    lines = [
        tag("tr", *(tag(kind, text, class_=side) for text, side in zip(row, aligned, strict=True)))
        for kind, row in [("th", header), *(("td", row) for row in texts)]
        if row
    ]
    return tag("div", tag("table", *lines), class_="table")


def facts(pairs: Mapping[str, object]) -> Html:
    """Return a table of names and their values."""
    rows = (tag("tr", tag("th", name), tag("td", _cell(value))) for name, value in pairs.items())
    return tag("div", tag("table", *rows), class_="table")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return format_number(value, digits=4)
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, str):
        return value  # as it is, since `Html` must stay `Html`
    return "" if value is None else str(value)


def _numeric(texts: Sequence[str]) -> bool:
    """Whether every cell of a column is empty, a dash, or starts with a number."""
    return all(text.lstrip("+-−")[:1].isdigit() for text in texts if text.strip("-"))


def page(title: str, *children: object, style: str = "") -> Html:
    """Return a whole document, which runs no script and fetches nothing. `style` is more CSS, which is trusted."""
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"{tag('title', title)}<style>{_STYLE}{style}</style>"
    )
    return Html(
        f"<!doctype html>\n{tag('html', tag('head', head), tag('body', tag('h1', title), *children), lang='en')}\n"
    )
