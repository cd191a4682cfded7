"""Times as exports write them: ISO 8601 in the local zone, with its offset."""

from datetime import datetime
from functools import lru_cache


@lru_cache(16)
def _minute(minute: int) -> tuple[str, str]:
    """Return a minute's text up to its seconds, and its offset from UTC. Formatting each time whole is slow."""
    text = datetime.fromtimestamp(60 * minute).astimezone().isoformat()
    return text[: len("2027-01-31T06:00:")], text[len("2027-01-31T06:00:00") :]


def iso_time(time_s: float) -> str:
    """Return a Unix time to the millisecond, such as 2027-01-31T06:00:12.345+01:00."""
    minute, milliseconds = divmod(round(time_s * 1000), 60_000)
    start, offset = _minute(minute)
    return f"{start}{milliseconds / 1000:06.3f}{offset}"
