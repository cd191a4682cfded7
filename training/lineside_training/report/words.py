"""Small pieces of the sentences in verdicts and summaries."""

from collections.abc import Sequence

USEFUL = 0.5  # the share of a fault that a model must catch, to be said to catch it
TRY_IN_SHADOW = "Run it on the line with `shadow = true`, and take that off once its alarms look right."
_MOST_QUOTED = 8


def counted(count: int, thing: str) -> str:
    """Return "no row", "1 row" or "1,200 rows"."""
    if count == 0:
        return f"no {thing}"
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def percent(share: float, decimals: int = 0) -> str:
    return f"{100 * share:.{decimals}f} %"


def quoted(names: Sequence[str]) -> str:
    """Return "'a', 'b' and 'c'", with a count in place of the end of a long list."""
    shown = [repr(name) for name in names[:_MOST_QUOTED]]
    if len(names) > _MOST_QUOTED:
        shown.append(f"{len(names) - _MOST_QUOTED:,} more")
    return joined(shown, "and")


def joined(words: Sequence[str], conjunction: str) -> str:
    """Return "a, b and c", or the same with another conjunction."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last
