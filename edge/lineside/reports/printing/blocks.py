"""What a sheet is made of. All texts are plain, and each way of printing makes them safe."""

from typing import Literal

from msgspec import Struct

from lineside.reports.drawing.html import Html

Tone = Literal["plain", "faint", "good", "doubt", "bad"]


class Toned(Struct, frozen=True):
    """Text that stands out or steps back. The words must say it too, since print may have no colour."""

    text: str
    tone: Tone


class Bar(Struct, frozen=True):
    """A table's cell that shows a share, from 0 to 1."""

    share: float


Cell = str | Toned | Bar | list[str | Toned]  # a list is several lines


class Heading(Struct, frozen=True):
    text: str
    level: Literal[2, 3] = 3
    on_new_page: bool = False


class Paragraph(Struct, frozen=True):
    text: str
    tone: Tone = "plain"


class Caution(Struct, frozen=True):
    """A reason not to trust the sheet fully."""

    text: str


class Banner(Struct, frozen=True):
    """What the sheet comes to."""

    tone: Tone
    headline: str
    lines: list[str]


class Facts(Struct, frozen=True):
    by_name: dict[str, str]


class Tile(Struct, frozen=True):
    name: str
    figure: str
    remark: str = ""


class Tiles(Struct, frozen=True):
    """The few figures that are read first."""

    tiles: list[Tile]


class TableColumn(Struct, frozen=True):
    name: str
    kind: Literal["prose", "short", "number"] = "short"  # only prose is broken into lines


class Across(Struct, frozen=True):
    """A row that is as wide as its table: a caption for the rows below it, or remarks on the row above."""

    lines: list[str | Toned]
    is_caption: bool = False


Row = list[Cell] | Across


class Table(Struct, frozen=True):
    """A column that is empty in every row is left out."""

    columns: list[TableColumn]
    rows: list[Row]
    # On a narrow screen each row can become a card with the columns' names, or just lines if its cells need no names.
    on_a_phone: Literal["table", "cards", "lines"] = "cards"

    def without_empty_columns(self) -> "Table":
        of_cells = [row for row in self.rows if isinstance(row, list)]
        kept = [place for place in range(len(self.columns)) if any(row[place] for row in of_cells)]
        rows: list[Row] = [[row[place] for place in kept] if isinstance(row, list) else row for row in self.rows]
        return Table([self.columns[place] for place in kept], rows, self.on_a_phone)


class Figures(Struct, frozen=True):
    """Small charts side by side. Text leaves them out."""

    title: str
    legend: str
    charts: list[Html]


class Signatures(Struct, frozen=True):
    """Room for each of these people to give their name, the date and their signature."""

    roles: list[str]


Block = Heading | Paragraph | Caution | Banner | Facts | Tiles | Table | Figures | Signatures


class Sheet(Struct, frozen=True):
    title: str
    blocks: list[Block]
