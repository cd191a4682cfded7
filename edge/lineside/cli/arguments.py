"""Arguments that several commands take."""

import getpass
import os
from pathlib import Path

import click


def login_name() -> str:
    """Return who is at the terminal. Under sudo that is not root, but whoever called it."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # as in a container, where a user may have only a number
        return f"user {os.getuid()}"


def _refuse_empty_name(_context: click.Context, _option: click.Parameter, given: str) -> str:
    if not given.strip():
        raise click.BadParameter("the name is empty")
    return given


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

config_argument = click.argument("path", metavar="CONFIG", type=click.Path(path_type=Path))
files_argument = click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
by_option = click.option(
    "--by", "--name", default=login_name, callback=_refuse_empty_name, help="Who does it; by default the login name."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one line for each result.")
