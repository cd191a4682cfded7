"""`lineside train merge`."""

from pathlib import Path

import click

from lineside.cli.arguments import FILE


@click.command("merge")
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@click.option(
    "--out",
    required=True,
    metavar="M.onnx",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The model to write.",
)
def command(old: Path, new: Path, out: Path) -> None:
    """Write a model with the programs of NEW, and the other programs of OLD as they are."""
    from lineside.checks.model import Model
    from lineside.config.model_files import read_model
    from lineside.core.errors import UserError
    from lineside.core.text import printable
    from lineside.files.atomic import write_atomically
    from lineside_training.export.merge import merged

    if out.suffix.lower() != ".onnx":
        raise UserError(f"--out {out}: a model's name ends in .onnx")
    model = Model(merged(read_model(old), read_model(new)), str(out))
    write_atomically(out, model.content)
    click.echo(
        printable(f"Wrote {out}, for program {', '.join(name or '(any other)' for name in model.card.programs)}")
    )
