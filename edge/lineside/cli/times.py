"""`--since` and `--until`."""

import re
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import click

_SECONDS = {"m": 60, "h": 3600, "d": 86_400}


def _time_s(_context: click.Context, option: click.Parameter, given: str | None) -> float | None:
    """Read a time as Unix time. For `--until`, a date alone means the end of that day."""
    if given is None:
        return None
    if ago := re.fullmatch(r"(\d{1,6})([mhd])", given):
        return time.time() - int(ago[1]) * _SECONDS[ago[2]]
    if re.fullmatch(r"@\d{1,12}(\.\d+)?", given):
        return float(given[1:])
    try:
        whole_day = option.name == "until_s" and len(given) <= len("2027-01-31")
        return (datetime.fromisoformat(given) + timedelta(days=1 if whole_day else 0)).timestamp()
    except (ValueError, OverflowError):
        raise click.BadParameter("write it like 2027-01-31, 2027-01-31T06:00, 8h (ago) or @1800000000") from None


def period_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--since` and `--until` to a command, which gets them as `since_s` and `until_s` in Unix time."""
    since = "From this time on: 2027-01-31, 2027-01-31T06:00 (local unless it has an offset), or 30m, 8h, 7d ago."
    until = "Before this time. A date alone includes that day."
    command = click.option("--until", "until_s", metavar="TIME", callback=_time_s, help=until)(command)
    return click.option("--since", "since_s", metavar="TIME", callback=_time_s, help=since)(command)
