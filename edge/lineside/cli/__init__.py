"""The `lineside` command. Results go to standard output, progress and logs to standard error."""

import gc
import logging
import os
from typing import Any

import click

from lineside.cli.lazy import LazyGroup
from lineside.core.errors import UserError

COMMANDS = {
    "demo": "lineside.cli.demo.command:demo",
    "run": "lineside.cli.run:run",
    "check": "lineside.cli.check:check",
    "probe": "lineside.cli.probe.command:probe",
    "status": "lineside.cli.operate:status",
    "ack": "lineside.cli.operate:ack",
    "release": "lineside.cli.operate:release",
    "scrap": "lineside.cli.operate:scrap",
    "mark": "lineside.cli.operate:mark",
    "challenge": "lineside.cli.operate:challenge",
    "relearn": "lineside.cli.operate:relearn",
    "bypass": "lineside.cli.operate:bypass",
    "label": "lineside.cli.operate:label",
    "reload": "lineside.cli.operate:reload",
    "teach": "lineside.cli.teach:teach",
    "replay": "lineside.cli.replay:replay",
    "compare": "lineside.cli.compare:compare",
    "activate": "lineside.cli.activate:activate",
    "rollback": "lineside.cli.activate:rollback",
    "chart": "lineside.cli.chart:chart",
    "report": "lineside.cli.report:report",
    "export": "lineside.cli.export:export",
    "backup": "lineside.cli.export:backup",
    "accounts": "lineside.cli.accounts:accounts",
    "certificate": "lineside.cli.certificate:certificate",
    "install": "lineside.cli.install:install",
    "clear-lights": "lineside.cli.run:clear_lights",
    "sim": "lineside.cli.sim:sim",
}
# These hold a page of records at a time. At Python's own 700, looking for cycles in it takes a sixth of their time.
_READ_MANY_RECORDS = ("replay", "compare", "chart", "report", "export")
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_TRAIN_EXTRA_MODULES = ("joblib", "onnx", "scipy", "skl2onnx", "sklearn", "threadpoolctl")


class _CommandError(click.ClickException):
    """Prints its message and ends the command with exit status 2."""

    exit_code = 2


class _MainGroup(LazyGroup):
    """Finds the box's own commands and those of other packages, and turns users' mistakes into short messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.table, *_added_commands()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _READ_MANY_RECORDS:
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        if cmd_name in COMMANDS:
            # The box's matrices are small, and idle threads spin after each call. This must come before numpy loads.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        else:
            self.table = {**self.table, **_added_commands()}
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise _CommandError(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly when `head` has seen enough
        except OSError as error:
            raise _CommandError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error
        except ModuleNotFoundError as error:
            if error.name not in _TRAIN_EXTRA_MODULES:
                raise
            raise _CommandError("this needs the `train` extra: in a checkout, run pip install '.[train]'") from error


def _added_commands() -> dict[str, str]:
    """Return the commands that other packages add through an entry point, such as `train`."""
    from importlib.metadata import entry_points  # slow to import, and the box's own commands never need it

    return {point.name: point.value for point in entry_points(group="lineside.commands")}


@click.group(cls=_MainGroup, table=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lineside")
def main() -> None:
    """Judge tightening curves and gauge data, and drive a stack light."""
    logging.basicConfig(format="%(message)s")
    for package in ("lineside", "lineside_training"):
        logging.getLogger(package).setLevel(logging.INFO)
