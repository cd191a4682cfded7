"""What a person is shown before they acknowledge a station's alarms, and the command that covers exactly that."""

from msgspec import Struct

from lineside.config import Config
from lineside.config.titles import Titles
from lineside.core.errors import UserError
from lineside.core.status import Status
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.daemon.web.views.now import LampReason, alarm_reason, count_to_acknowledge, unacknowledged
from lineside.daemon.web.views.words import ViewLink, joined, near_moment, with_detail
from lineside.journal.counts import alarm_counts
from lineside.journal.selection import Selection
from lineside.reports.printing.words import counted


class StandingAlarmsShown(Struct, kw_only=True):
    total: int
    heading: str
    listed: list[LampReason]  # newest first
    older: ViewLink | None  # to the rest, if there are more than the station keeps in full
    causes_of_older: list[str] = []
    covers: dict[str, object]  # the keys that make an `ack` cover these alarms, and none that comes later


def standing_alarms(config: Config, status: Status, query: Query) -> StandingAlarmsShown:
    """Return a station's alarms to acknowledge. It reads no journal, so it works while the disk fails."""
    name, titles = query.text("station") or "", Titles(config)
    if name not in status.stations:
        raise UserError(f"there is no station {name!r}")
    alarms, total = unacknowledged(status.stations[name]), count_to_acknowledge(status.stations[name])
    listed = []
    for alarm in alarms:
        reason = alarm_reason(alarm, config, titles)
        listed.append(LampReason(joined(near_moment(alarm.time_s, status.time_s), reason.subject), reason.said))
    older = ViewLink(
        f"And {counted(total - len(alarms), 'older alarm')}", "alarms", {"station": name, "state": "standing"}
    )
    return StandingAlarmsShown(
        total=total,
        heading=f"{counted(total, 'alarm')} at {titles.station(name)}",
        listed=listed,
        older=older if total > len(alarms) else None,
        # Thousands of numbers would not fit a request, and `through` means the same: all that stand now.
        covers={"through": status.seq} if total > len(alarms) else {"alarms": [alarm.number for alarm in alarms]},
    )


def causes_of_older(context: ViewContext, query: Query) -> list[str]:
    """Count, by their cause, the standing alarms that are too old to be listed."""
    name = query.text("station") or ""
    listed = {alarm.number for alarm in unacknowledged(context.status.stations[name])}
    [causes] = alarm_counts(
        context.search, Selection(station=name, alarm_numbers=tuple(context.to_acknowledge - listed))
    )
    return [
        f"{count} × {with_detail(context.titles.check(name, cause.name, cause.check), cause.label)}"
        for cause, count in causes.most_common()
    ]
