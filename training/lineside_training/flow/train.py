"""What every `lineside train` does: files to jobs, a recipe for each, then the model, the report and the summary."""

import dataclasses

from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.core.records import Curve, Reading, Record
from lineside_training.estimators.progress import stage
from lineside_training.flow.call import Call
from lineside_training.flow.load import load
from lineside_training.flow.write import check_call, write
from lineside_training.jobs.job import Example, Job, Recipe, TooFew
from lineside_training.jobs.programs import Divider, ProgramFit, SkippedProgram, undivided
from lineside_training.report.page import heading


def train(
    call: Call,
    kind: str,
    recipe: Recipe,
    *,
    example: Example | None = None,
    takes: type[Record] = Reading,
    needs_good: bool = True,
    all_faults: bool = False,
    divide: Divider = undivided,
) -> None:
    """Run the whole command. A kind with data of another shape makes its own fits, and calls `flow.write`."""
    check_call(call)
    data = load(call, example=example, takes=takes, needs_good=needs_good, all_faults=all_faults)
    programs = {job.program: fit_program(job, recipe, divide) for job in data.jobs}
    notes = [*data.notes]
    notes += [_about(name, [], own.why_divided) for name, own in programs.items() if own.why_divided]
    if not any(own.fits for own in programs.values()):
        short = [_about(name, left.positions, left.why) for name, own in programs.items() for left in own.left_out]
        raise UserError("\n".join(["too little to train on:", *short, *notes]))
    records = sum(len(job.records) for job in data.jobs if programs[job.program].fits)
    write(call, kind, programs, data=f"{records:,} {'curves' if takes is Curve else 'rows'}", notes=notes)


def fit_program(job: Job, recipe: Recipe, divide: Divider = undivided) -> ProgramFit:
    """Train one program: a model for each group of its positions that has enough records."""
    division, fits, left_out = divide(job), [], []
    for group in division.groups:
        try:
            with stage(_about(job.program, group.positions, f"training on {len(group.job.records):,} records")):
                fit = recipe(group.job)
        except TooFew as error:
            left_out.append(SkippedProgram(group.positions, str(error)))
        else:
            fits.append(dataclasses.replace(fit, card=replace(fit.card, positions=group.positions)))
    return ProgramFit(fits, left_out, division.why)


def _about(program: str, positions: list[str], words: str) -> str:
    return ": ".join(filter(None, [heading(program, positions), words]))
