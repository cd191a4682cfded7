"""Names a training row so that a person can find it again."""

from collections.abc import Sequence

from lineside.checks.columns import Column
from lineside_training.jobs.job import Job


def row_name(job: Job, place: int) -> str:
    """Return its number in the journal, which the page and `lineside label` take, or else its id or place in a file."""
    record = job.records[place]
    if number := job.journal_numbers[place] if job.journal_numbers else 0:
        name = f"record {number}"
    else:
        name = f"id {record.id}" if record.id else f"row {place + 1}"
    return f"{name} (part {record.part})" if record.part else name


def one_hot_names(columns: Sequence[Column]) -> list[str]:
    """Return a name for each column of `Columns.one_hot`, such as "pressure" or "cavity = 2"."""
    return [
        f"{column.name} = {text}" if text else column.name for column in columns for text in column.categories or [""]
    ]
