"""Which label means good."""

from collections import Counter
from collections.abc import Sequence

from lineside.core.errors import UserError
from lineside.files.labels import is_good

_ZEROS = frozenset({"0", "0.0"})  # in a column such as `failure` they mean none, but a word for good wins
_PLAINLY_GOOD = frozenset({"good", "ok", "okay"})
MAX_LISTED = 12


def good_label(labels: Sequence[str], given: str | None, *, required: bool = True) -> str | None:
    """Return the label that `--good` names, or else the obvious one. None if there is none and none is required."""
    counts = Counter(labels)
    if given is not None:
        for label in counts:
            if _key(label) == _key(given):
                return label
        raise UserError(f"--good {given!r} is not among the labels: {listed(counts)}")
    obvious = [label for label in counts if is_good(label)]
    if not obvious:
        # A column such as `passed` has its zeros the other way round, and then they are the few.
        obvious = [label for label, _ in counts.most_common(1) if label in _ZEROS]
    if len(obvious) == 1:
        return obvious[0]
    if obvious or required or _ZEROS & counts.keys():
        raise UserError(f"say with --good which label means a good part: {listed(counts)}")
    return None


def with_one_word_for_good(labels: Sequence[str], given: str | None) -> list[str]:
    """Return the labels with "good", "OK" and "okay" as one, which is spelt as `--good` has it or as is commonest."""
    spellings = [label for label, _ in Counter(labels).most_common() if _key(label) in _PLAINLY_GOOD]
    named = [label for label in spellings if given is not None and _key(label) == _key(given)]
    return [(named or spellings)[0] if label in spellings else label for label in labels]


def listed(counts: Counter[str]) -> str:
    """Return the commonest labels with their counts, in words."""
    more = f" and {len(counts) - MAX_LISTED} more" if len(counts) > MAX_LISTED else ""
    return ", ".join(f"{label!r} ({count:,})" for label, count in counts.most_common(MAX_LISTED)) + more


def _key(label: str) -> str:
    return label.strip().casefold()
