"""Whether the box's clock can be believed. A Pi has no clock of its own, and boots with the time of its last stop."""

import math
import time
from pathlib import Path

BUILT_S = 1_767_225_600  # 2026-01-01: no true time is earlier
STEP_S = 30  # a larger jump against the monotonic clock means that the time was set
_RTC_DRIFT_S = 600  # far more than a working real-time clock is ever off from the time that it set
_ASK_EVERY_S = 5  # reading a real-time clock takes a transfer on its bus

_TIMESYNC = Path("/run/systemd/timesync")
_RTC = Path("/sys/class/rtc/rtc0")


class Clock:
    """Tells whether the time is right, and notices when it is set.

    `timesync` and `rtc` are the folders in which systemd-timesyncd and the kernel tell of the time.
    """

    def __init__(self, latest_entry_s: float, timesync: Path = _TIMESYNC, rtc: Path = _RTC) -> None:
        self._floor_s = max(BUILT_S, latest_entry_s)
        self._timesync, self._rtc = timesync, rtc
        self._offset_s = time.time() - time.monotonic()
        self._ask_at_s = -math.inf
        self.is_set = False
        self.look()

    def look(self) -> float:
        """Bring `is_set` up to date. Return the seconds by which the clock was stepped since the last look, or 0."""
        now_s = time.time()
        before_s, self._offset_s = self._offset_s, now_s - time.monotonic()
        step_s = self._offset_s - before_s if abs(self._offset_s - before_s) > STEP_S else 0.0
        if step_s:  # somebody has set it
            self.is_set = now_s >= BUILT_S
        elif not self.is_set and time.monotonic() >= self._ask_at_s:
            self._ask_at_s = time.monotonic() + _ASK_EVERY_S
            synchronised = (self._timesync / "synchronized").exists()
            self.is_set = synchronised or (now_s >= self._floor_s and self._was_right_at_boot(now_s))
        return step_s

    def _was_right_at_boot(self, now_s: float) -> bool:
        """Return whether the time came from a real-time clock, or on a box without one, nothing else is awaited."""
        if self._rtc_number("hctosys") != 1:
            return not self._timesync.is_dir()
        # A Pi 5 with no battery also boots from its real-time clock, at 1970, and then restores a saved time.
        return abs(self._rtc_number("since_epoch") - now_s) <= _RTC_DRIFT_S

    def _rtc_number(self, name: str) -> int:
        """Return one of the real-time clock's attributes, or 0 if it cannot be read."""
        try:
            return int((self._rtc / name).read_text())
        except (OSError, ValueError):
            return 0
