"""What a station shows to people, and to its PLC."""

from typing import Literal

from msgspec import Struct

from lineside.core.records import Outcome


class Lamp(Struct, frozen=True):
    """What a stack light shows."""

    red: bool = False
    yellow: Literal["off", "steady", "flashing"] = "off"
    green: bool = False
    buzzer: bool = False  # wanted with red; a light sounds it only if its own settings say so

    def words(self) -> str:
        """Return the lit colours in words, such as "red and flashing yellow", or "dark"."""
        lit = []
        if self.red:
            lit.append("red")
        if self.yellow != "off":
            lit.append("flashing yellow" if self.yellow == "flashing" else "yellow")
        if self.green:
            lit.append("green")
        return " and ".join(lit) or "dark"


DARK = Lamp()
NOT_JUDGING = Lamp(yellow="flashing")


class Signals(Struct, frozen=True):
    """What the PLC is told. The verdict is for the part that opened with this counter.

    It is None while that part is being worked on, and it can change for as long as the part is there.
    """

    ready: bool = False
    bypassed: bool = False
    counter: int | None = None
    verdict: Outcome | None = None
    visit: int = 0  # tells two parts apart that came with the same counter
