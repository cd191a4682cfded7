"""What people call records: the labels that mean good, and a table of `id`, `label` and perhaps `group`."""

import unicodedata
from collections import Counter
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.files.options import DEFAULTS, ReadOptions
from lineside.files.table import read_table

GOOD = "good"  # what people call a record without a fault
STRUCK_OUT = "struck out"  # the label of a record that is not to be learned from, as good or as a fault
GOOD_WORDS = frozenset(
    {"good", "ok", "okay", "pass", "passed", "normal", "nominal", "healthy", "in control", "no fault", "no failure"}
    | {"none", "io", "i.o.", "gut", "合格", "正常", "良品"}
)


class Labelled(Struct, frozen=True):
    """What one record is learned as."""

    label: str
    group: str = ""
    journal_number: int = 0  # the record's, if it comes from a journal
    is_assumed: bool = False  # nobody gave it a label, and nothing speaks against it


def _key(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def is_good(label: str, also: str | None = None) -> bool:
    """Whether the label is a word for a good part, such as "good", "OK" or "i.O.", or is the label `also`."""
    key = _key(label)
    return bool(GOOD_WORDS & {key.replace("_", " "), f"{key}."}) or (also is not None and key == _key(also))


def is_struck_out(label: str) -> bool:
    return _key(label) == STRUCK_OUT


def one_spelling(labels: list[str]) -> list[str]:
    """Return the labels with those that differ only in letter case or spacing spelt as they most often are."""
    first: dict[str, str] = {}
    spelling = {label: first.setdefault(_key(label), label) for label in dict(Counter(labels).most_common())}
    return [spelling[label] for label in labels]


def read_labels(path: Path | str, options: ReadOptions = DEFAULTS) -> dict[str, Labelled]:
    """Return the table's labels by record id. A row with an empty label lists nothing."""
    table = read_table(path, replace(options, sheet=None).wanting(("id", "label")))
    if table.damaged:
        raise UserError(f"{path}: {next(iter(table.damaged.values()))}")
    ids, labels = table.texts("id"), one_spelling(table.texts("label"))
    groups = table.texts("group") if table.find("group") or "group" in options.columns else [""] * table.rows
    found: dict[str, Labelled] = {}
    for row, (record_id, label, group) in enumerate(zip(ids, labels, groups, strict=True)):
        if not label:
            continue
        if not record_id:
            raise UserError(f"{path}, line {table.line(row)}: the label {label!r} has no id")
        if found.setdefault(record_id, Labelled(label, group)) != Labelled(label, group):
            raise UserError(
                f"{path}, line {table.line(row)}: {record_id!r} is listed again, with another label or group"
            )
    if not found:
        raise UserError(f"{path}: it lists no labels")
    return found
