"""Shows the progress of long steps on standard error."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

import click

log = logging.getLogger(__name__)

T = TypeVar("T")

LOG_EVERY_S = 5


@contextmanager
def stage(what: str) -> Iterator[None]:
    """Log that a step is starting, and afterwards how long it took if that was noticeable."""
    log.info("%s ...", what)
    started = time.monotonic()
    yield
    if (took_s := time.monotonic() - started) > LOG_EVERY_S:
        log.info("%s took %.0f s", what, took_s)


def progress(steps: Iterable[T], what: str, total: int | None = None) -> Iterator[T]:
    """Yield the steps, and show a bar on a terminal or else log a line every few seconds.

    For parallel work, pass the generator that joblib gives with `return_as="generator"`.
    """
    total = len(steps) if isinstance(steps, Sized) else total
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        with click.progressbar(steps, length=total, label=f"  {what}", file=sys.stderr) as bar:
            yield from bar
        return
    logged_s = time.monotonic()
    for done, step in enumerate(steps, 1):
        yield step
        if time.monotonic() - logged_s > LOG_EVERY_S:
            logged_s = time.monotonic()
            log.info("  %s: %d%s", what, done, f" of {total}" if total else "")
