"""`lineside demo`."""

import math
import signal
import tempfile
from pathlib import Path
from types import FrameType

import click


class StopRequest:
    """Notes SIGINT, SIGTERM and SIGHUP from now on.

    The demo looks at `made` between its steps. A signal that raised an exception instead could strike in an import, or
    between starting a process and noting that it must be stopped.
    """

    def __init__(self) -> None:
        self.made = False
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.made = True


@click.command()
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Stop after this long.")
@click.option(
    "--station",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Run the tutorial's station instead, which builds what you type. It is kept in this folder.",
)
def demo(seconds: float | None, folder: Path | None) -> None:
    """Run simulators and the real daemon, and watch them. There is nothing to configure."""
    stop = StopRequest()
    # These bring numpy, which `lineside --help` does without.
    from lineside.cli.demo.rig import demo_rig
    from lineside.cli.demo.show import run_demo
    from lineside.cli.demo.station.orders import run_station

    if folder:
        with demo_rig(folder, lambda: stop.made) as rig:
            run_station(rig, seconds or math.inf)
    else:
        with (
            tempfile.TemporaryDirectory(prefix="lineside-demo-") as temporary,
            demo_rig(Path(temporary), lambda: stop.made) as rig,
        ):
            run_demo(rig, seconds or math.inf)
