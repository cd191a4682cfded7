"""The station's lines in the terminal."""

from lineside.cli.demo.station.folder import BOLTS
from lineside.cli.demo.station.operator import Hub
from lineside.cli.demo.view import lamp_column

_LAMP_WIDTH = len("● red and flashing yellow ")
HEADING = f"{'tower':{_LAMP_WIDTH}}{'part':10}{'controller':15}{'bore':9}{'PLC has':12}the part"
_PLC_WORDS = {"none": "no verdict", "ok": "OK", "nok": "NOK"}


def part_line(lamp: str, hub: Hub, plc_verdict: str, fate: str) -> str:
    """Return a line under HEADING. `fate` is what happens to the part, such as "leaves"."""
    bolts = " ".join(hub.controller_said.get(position, "--") for position in range(1, BOLTS + 1))
    bore = "--" if hub.bore_mm is None else f"{hub.bore_mm:.4f}"
    plc = _PLC_WORDS.get(plc_verdict, plc_verdict)
    return f"{lamp_column(lamp, _LAMP_WIDTH)}{hub.serial:10}{bolts + ' ':15}{bore:9}{plc:12}{fate}"


def lamp_line(lamp: str) -> str:
    """Return the line for a change of the lamp while no part is at the station."""
    return lamp_column(lamp, 0)
