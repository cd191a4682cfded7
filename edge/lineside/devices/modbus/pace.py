"""When devices are polled."""

import asyncio
import time
from typing import NamedTuple

# Waking costs far more than a poll does. So resting devices are all polled at multiples of this, as are the heartbeat
# and the daemon's own tick. It is short enough to see each of ten parts a second.
GRID_S = 1 / 12


class Pace(NamedTuple):
    """The seconds between polls: `active_s` for `for_s` after something has happened, and then `resting_s`."""

    active_s: float
    for_s: float
    resting_s: float

    def period_s(self, active_at: float) -> float:
        return self.active_s if time.monotonic() < active_at + self.for_s else self.resting_s


def next_tick(period_s: float) -> float:
    """Return the next multiple of the period, by the monotonic clock, which is the loop's too."""
    periods = time.monotonic() / period_s
    return (periods + 1.01) // 1 * period_s  # a little over 1, since a timer may fire just before its own tick


async def tick(period_s: float) -> None:
    """Sleep until the next multiple of the period."""
    await asyncio.sleep(next_tick(period_s) - time.monotonic())
