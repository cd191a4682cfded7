"""Prints a sheet as one HTML page, which fits a phone and a sheet of A4 or Letter."""

from lineside.reports.drawing import html
from lineside.reports.drawing.html import Html, tag
from lineside.reports.printing import blocks
from lineside.reports.printing.blocks import Across, Bar, Block, Cell, Row, Sheet, Table, TableColumn, Toned

_COLOURS = {"plain": "ink", "faint": "faint", "good": "green", "doubt": "amber", "bad": "red"}
_MOST_ROWS_KEPT_TOGETHER = 8  # on one printed page
_LONGEST_UNBROKEN_CHARS = 26  # a longer text may be broken anywhere, so that no name can push a table off the paper

_STYLE = """
body { max-width: 66rem; margin-top: 1rem; overflow-wrap: anywhere }
h1 { margin: 0 0 .6rem } h1, h2, h3, .legend-of-all { break-after: avoid; line-height: 1.25 }
h2 { border-bottom: 2px solid var(--ink) } p { margin: .4rem 0 }
.faint { color: var(--faint) } p.faint { font-size: .87em }
.good { color: var(--green) } .doubt { color: var(--amber); font-weight: 600 }
.bad { color: var(--red); font-weight: 700 }
dl { display: flex; flex-wrap: wrap; gap: .3rem 1.5rem; margin: .6rem 0 }
dt { color: var(--faint); font-size: .87em } dd { margin: 0; font-weight: 600 }
.tiles { display: flex; flex-wrap: wrap; gap: .5rem; margin: .8rem 0 }
.tiles div { flex: 1 1 auto; border: 1px solid var(--rule); border-radius: 4px; padding: .4rem .6rem; line-height: 1.3 }
.tiles b { display: block; font-size: 1.45em } .tiles span, .tiles small { color: var(--faint); font-size: .85em }
.table { margin: .4rem 0 } table { width: 100%; line-height: 1.35 }
tr, .kept-together { break-inside: avoid }
th, td { padding: .25rem .7rem .25rem 0; overflow-wrap: break-word } th { font-size: .87em; vertical-align: bottom }
.caption { font-weight: 600; break-after: avoid } .caption td { padding-top: .6rem }
.remarks { break-before: avoid } .remarks td { padding: 0 0 .3rem 2rem } tr:has(+ .remarks) td { border-bottom: 0 }
.unbroken { white-space: nowrap } .long { overflow-wrap: anywhere }
.bar { height: .9em; margin-top: .2em; background: var(--blue); print-color-adjust: exact } td:has(.bar) { width: 25% }
.panels { grid-template-columns: repeat(auto-fill, minmax(min(17rem, 100%), 1fr)); gap: 0 .8rem; align-items: end }
figure { margin: .4rem 0 } figcaption { font-size: .9em }
.signatures { break-inside: avoid; margin-top: 1.5rem }
.signatures div { display: grid; grid-template-columns: 3fr 2fr 3fr; gap: 1rem; margin-top: 12mm }
.signatures span { border-top: 1px solid var(--ink); color: var(--faint); font-size: .87em }
@media screen and (max-width: 44rem) {
  h1 { font-size: 1.3rem; text-wrap: balance } h2 { font-size: 1.1rem }
  .as-cards, .as-lines {
    &, tbody { display: block }
    thead, td:empty { display: none }
    tr { display: flex; flex-wrap: wrap; gap: .1rem .9rem; padding: .4rem 0; border-top: 1px solid var(--rule) }
    td { padding: 0; border: 0; text-align: left }
    td.prose, td:has(.bar) { width: 100% }
    tr.remarks { border: 0; padding-top: 0; td { padding: 0 } }
  }
  .as-cards td[data-name]::before { content: attr(data-name); display: block; color: var(--faint); font-size: .78em }
  .as-lines td.prose, .as-lines td:has(.bar) { order: 1 }
}
@page { margin: 14mm; @bottom-right { content: "page " counter(page) " of " counter(pages); font: 8pt sans-serif } }
@media print {
  html { font-size: 12px } body { font-size: 8.5pt; max-width: none; margin: 0; padding: 0 }
  .table { overflow: visible } .new-page { break-before: page; margin-top: 0 }
  .panels { grid-template-columns: repeat(3, 1fr) } svg text { font-size: 9px }
}
"""


def as_html(sheet: Sheet) -> str:
    """Return the sheet as a whole document, which runs no script and fetches nothing."""
    return str(html.page(sheet.title, *map(_block, sheet.blocks), style=_STYLE + _footer_style(sheet.title)))


def _footer_style(title: str) -> str:
    """Return the rule that puts the title on each printed page. It is all escaped, so no text can end the rule."""
    escaped = "".join(f"\\{ord(character):06x}" for character in title[:100].replace(" ", "\N{NO-BREAK SPACE}"))
    return f'@page {{ @bottom-left {{ content: "{escaped}"; font: 8pt sans-serif }} }}'


def _block(block: Block) -> Html:
    match block:
        case blocks.Heading():
            return tag(f"h{block.level}", block.text, class_="new-page" if block.on_new_page else None)
        case blocks.Paragraph():
            return tag("p", block.text, class_=block.tone)
        case blocks.Caution():
            return html.warning(block.text)
        case blocks.Banner():
            return html.verdict(_COLOURS[block.tone], block.headline, *block.lines)
        case blocks.Facts():
            return tag("dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in block.by_name.items()))
        case blocks.Tiles():
            tiles = (
                tag("div", tag("span", tile.name), tag("b", tile.figure), tag("small", tile.remark))
                for tile in block.tiles
            )
            return tag("div", *tiles, class_="tiles")
        case blocks.Table():
            return _table(block.without_empty_columns())
        case blocks.Figures():
            return html.join(
                [
                    tag("h2", block.title),
                    tag("p", block.legend, class_="faint legend-of-all"),
                    html.panels(*block.charts),
                ]
            )
        case blocks.Signatures():
            lines = (
                tag("div", tag("span", f"{role}: name"), tag("span", "Date"), tag("span", "Signature"))
                for role in block.roles
            )
            return tag("div", *lines, class_="signatures")


def _table(table: Table) -> Html:
    head = tag("tr", *(tag("th", column.name, class_=column.kind) for column in table.columns))
    rows = (_row(row, table.columns) for row in table.rows)
    return tag(
        "div",
        tag("table", tag("thead", head), tag("tbody", *rows), class_=f"as-{table.on_a_phone}"),
        class_="table kept-together" if len(table.rows) <= _MOST_ROWS_KEPT_TOGETHER else "table",
    )


def _row(row: Row, columns: list[TableColumn]) -> Html:
    if isinstance(row, Across):
        whole = tag("td", _cell(row.lines, is_prose=True), colspan=len(columns), class_="prose")
        return tag("tr", whole, class_="caption" if row.is_caption else "remarks")
    cells = (
        tag("td", _cell(cell, column.kind == "prose"), class_=column.kind, data_name=column.name)
        for cell, column in zip(row, columns, strict=True)
    )
    return tag("tr", *cells)


def _cell(cell: Cell, is_prose: bool) -> Html:
    if isinstance(cell, Bar):
        return tag("div", class_="bar", style=f"width:{cell.share:.1%}")
    return html.join(_line(line, is_prose) for line in (cell if isinstance(cell, list) else [cell]) if line)


def _line(line: str | Toned, is_prose: bool) -> Html:
    text, classes = (line.text, [str(line.tone)]) if isinstance(line, Toned) else (line, [])
    if any(len(word) > _LONGEST_UNBROKEN_CHARS for word in text.split()):
        classes.append("long")
    elif not is_prose and len(text) <= _LONGEST_UNBROKEN_CHARS:
        classes.append("unbroken")
    return tag("div", text, class_=" ".join(classes) or None)
