"""Whether the box's clock can be believed. A Pi has no clock of its own, and boots with the time of its last stop."""

import contextlib
import time
from pathlib import Path

BUILT_S = 1_767_225_600  # 2026-01-01: no true time is earlier
STEP_S = 30

_TIMESYNC = Path("/run/systemd/timesync")
_SET_FROM_RTC = Path("/sys/class/rtc/rtc0/hctosys")


class Clock:
    def __init__(self, latest_entry_s: float) -> None:
        self._floor_s = max(BUILT_S, latest_entry_s)
        self._offset_s = time.time() - time.monotonic()
        self.is_set = False
        self.look()

    def look(self) -> float:
        """Gives the seconds by which the clock was stepped since the last look, if it was."""
        now_s = time.time()
        before_s, self._offset_s = self._offset_s, now_s - time.monotonic()
        step_s = self._offset_s - before_s if abs(self._offset_s - before_s) > STEP_S else 0.0
        if step_s:  # somebody has set it
            self.is_set = now_s >= BUILT_S
        elif not self.is_set:
            self.is_set = (_TIMESYNC / "synchronized").exists() or (now_s >= self._floor_s and not _awaits_network())
        return step_s


def _awaits_network() -> bool:
    with contextlib.suppress(OSError):
        if _SET_FROM_RTC.read_text().strip() == "1":
            return False
    return _TIMESYNC.is_dir()
