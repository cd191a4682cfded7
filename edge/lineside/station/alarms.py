"""The alarms of one colour that keep the lamp lit, and what clears them."""

from collections.abc import Callable

from msgspec import Struct

from lineside.core.events import Ack, Alarm

# The journal has every alarm in full. These limits only keep a box that nobody attends to small.
MAX_DETAILED = 100
MAX_NUMBERED = 10_000


class StandingAlarm(Struct, omit_defaults=True):
    alarm: Alarm
    latched: bool = True  # otherwise the next record of its source and channel clears it too
    channel: str = ""  # of a gauge that sends its channels one at a time


class StandingAlarms(Struct, omit_defaults=True):
    """Oldest first. The newest are kept whole, older ones by their number, and the oldest only counted."""

    detailed: list[StandingAlarm] = []
    numbered: list[int] = []
    counted: int = 0
    newest_counted: int = 0

    def __len__(self) -> int:
        return len(self.detailed) + len(self.numbered) + self.counted

    def add(self, standing: StandingAlarm) -> None:
        self.detailed.append(standing)
        if len(self.detailed) > MAX_DETAILED:
            oldest = next((one for one in self.detailed if one.latched), self.detailed[0])
            self.detailed.remove(oldest)
            if oldest.latched:
                self.numbered.append(oldest.alarm.number)
        if len(self.numbered) > MAX_NUMBERED:
            self.newest_counted, self.counted = self.numbered.pop(0), self.counted + 1

    def clear_unlatched(self, source: str, channel: str, but_visit: int) -> None:
        """Clear the unlatched alarms of this source and channel, except those of one visit."""
        staying = []
        for one in self.detailed:
            is_of_channel = one.alarm.source == source and one.channel in ("", channel)
            if one.latched or not is_of_channel or 0 < but_visit == one.alarm.visit:
                staying.append(one)
        self.detailed = staying

    def acknowledge(self, ack: Ack) -> tuple[list[int], int]:
        """Clear what the person was shown. Return those alarms' numbers, and how many were only counted."""
        covers = covered_by(ack)
        seen = [number for number in self.numbered if covers(number, number)]
        seen += [one.alarm.number for one in self.detailed if covers(one.alarm.number, one.alarm.seq)]
        gone = set(seen)
        self.numbered = [number for number in self.numbered if number not in gone]
        self.detailed = [one for one in self.detailed if one.alarm.number not in gone]
        counted = self.counted if ack.alarms is None and covers(self.newest_counted, self.newest_counted) else 0
        self.counted -= counted
        return seen, counted

    def take_latched(self) -> "StandingAlarms":
        """Remove the latched alarms, and return them."""
        latched = [one for one in self.detailed if one.latched]
        taken = StandingAlarms(latched, self.numbered, self.counted, self.newest_counted)
        self.detailed, self.numbered, self.counted = [one for one in self.detailed if not one.latched], [], 0
        return taken

    def adopt(self, other: "StandingAlarms") -> None:
        """Take over the alarms of a station that is gone."""
        self.counted += other.counted
        self.newest_counted = max(self.newest_counted, other.newest_counted)
        self.numbered = sorted([*self.numbered, *other.numbered])
        both, self.detailed = [*self.detailed, *other.detailed], []
        for standing in sorted(both, key=lambda one: one.alarm.number):
            self.add(standing)


def covered_by(ack: Ack) -> Callable[[int, int], bool]:
    """Return the test of whether the acknowledgement covers an alarm, by its number and its `seq`."""
    listed = None if ack.alarms is None else set(ack.alarms)

    def covers(number: int, seq: int) -> bool:
        return (listed is None or number in listed) and (ack.through is None or seq <= ack.through)

    return covers
