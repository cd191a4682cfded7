"""The options of every command that reads users' files."""

import functools
from collections.abc import Callable
from typing import Any

import click

from lineside.files.options import ReadOptions

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def _separator(_context: click.Context, _option: click.Parameter, given: str | None) -> str | None:
    separator = _SEPARATORS.get(given or "", given)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise click.BadParameter("give one character, or comma, semicolon, tab or space")
    return separator


def _columns(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [[side.strip() for side in pair.split("=", 1)] for pair in given]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise click.BadParameter("write our name first, then the file's, as in angle_deg=Winkel")
    return {pair[0]: pair[1] for pair in pairs}


_OPTIONS = (
    click.option("--source", metavar="NAME", help="The source whose records to take."),
    click.option(
        "--column",
        "columns",
        metavar="OURS=YOURS",
        multiple=True,
        callback=_columns,
        help="Your name for a column, as in angle_deg=Winkel. Repeat it for others.",
    ),
    click.option("--encoding", metavar="NAME", default="utf-8", help="Such as cp1252 or gb18030.  [default: utf-8]"),
    click.option("--separator", metavar="CHAR", callback=_separator, help="Between cells, if the file leaves doubt."),
    click.option(
        "--decimal", type=click.Choice(list(_MARKS)), metavar="point|comma", help="The decimal mark, likewise."
    ),
    click.option("--sheet", metavar="NAME", help="A workbook's sheet, or its number, if several could be meant."),
    click.option("--header-line", type=click.IntRange(0, 1000), metavar="N", help="The header's line; 0 for none."),
)


def file_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command, which gets them as `options: ReadOptions`."""

    @functools.wraps(command)
    def with_options(*args: Any, decimal: str | None, **kwargs: Any) -> Any:
        names = ("source", "columns", "encoding", "separator", "sheet", "header_line")
        given = {name: kwargs.pop(name) for name in names}
        return command(*args, options=ReadOptions(decimal=_MARKS.get(decimal or ""), **given), **kwargs)

    decorated: Callable[..., Any] = with_options
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
