"""`lineside train`. The box imports this for `lineside --help`, so it needs nothing from the `train` extra."""

import click

from lineside.cli.lazy import LazyGroup

KINDS = ("tightening", "pattern", "multivariate", "diagnosis", "defect")
COMMANDS = {kind: f"lineside_training.kinds.{kind}.command:command" for kind in KINDS} | {
    "merge": "lineside_training.flow.merge_command:command"
}


@click.group(cls=LazyGroup, table=COMMANDS)
def train() -> None:
    """Train a model, calibrated to a budget of false alarms.

    Writes one ONNX file, with a model for each program in the data, and an HTML report beside it.
    """
