"""The journal's long jobs, which run beside the judging: its upgrade from format 1, and retention."""

import asyncio
import logging
import time

from lineside.config.line import Line
from lineside.daemon.box import SENT_SEQ
from lineside.daemon.core import Core
from lineside.journal.retention import InUse, Retention

log = logging.getLogger(__name__)

SWEEP_S = 3600
RETRY_S = 10  # after the disk has refused a step; it doubles each time, up to SWEEP_S
LOOK_S = 10  # between two looks at whether there is a retention, and a clock to apply it by


async def keep_up(core: Core) -> None:
    """Finish the upgrade, and then apply the retention every hour, until cancelled."""
    try:
        retry_s = RETRY_S
        while not await core.writer.upgrade():
            await asyncio.sleep(retry_s)
            retry_s = min(2 * retry_s, SWEEP_S)
        while True:
            while not (core.line.config.keep_days and core.clock.is_set):
                await asyncio.sleep(LOOK_S)
            await core.writer.sweep(_retention(core))
            await asyncio.sleep(SWEEP_S)
    except Exception:  # our bug, but the stations must carry on
        log.exception("journal: its upgrade and retention have stopped until the next start")


def _retention(core: Core) -> Retention:
    config = core.line.config
    sent_seq = int(core.memos["mqtt"].get(SENT_SEQ, 0)) if "mqtt" in config.services else core.seq
    return Retention(keep_days=config.keep_days or 0, now_s=time.time(), sent_seq=sent_seq, in_use=in_use(core.line))


def in_use(line: Line) -> InUse:
    """Return what the stations still need of the journal."""
    parts = [part for station in line.stations.values() for part in station.unfinished_parts()]
    return InUse(
        serials=[part.name for part in parts if part.name and part.left],
        visits=[part.visit for part in parts],
        alarm_numbers=[number for station in line.stations.values() for number in station.standing_alarms()],
    )
