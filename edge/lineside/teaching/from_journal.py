"""Finds the taught models that were last in force in the journal, for a box that has lost `taught.json`.

A backup holds only the journal. Without its taught models a box would pass bolts that it rejected before.
"""

import time
from pathlib import Path

from lineside.checks.model import Model
from lineside.config.taught_file import Signature, Taught, TaughtModel
from lineside.core.errors import UserError
from lineside.core.events import Checkpoint
from lineside.core.taught import ModelInForce
from lineside.journal.reader import Journal, is_journal

_SIGNED_BY = "lineside (brought back from the journal)"


def last_in_force(data_dir: Path) -> list[ModelInForce]:
    """Return the taught models that were running at the journal's newest checkpoint. Raises UserError."""
    if not is_journal(data_dir):
        return []
    with Journal(data_dir) as journal:
        for entry, _ in journal.rows(kinds=["checkpoint"], newest_first=True, limit=1, bulk=False):
            assert isinstance(entry.event, Checkpoint)
            return [model for model in entry.event.taught if model.name() in entry.event.models]
    return []


def taught_from_journal(data_dir: Path, in_force: list[ModelInForce]) -> tuple[Taught, list[Model]]:
    """Return a list of models that has just these in force, and the journal's copies of them. Raises UserError."""
    taught, signature = Taught(), Signature(_SIGNED_BY, time.time())
    with Journal(data_dir) as journal:
        copies = [Model(journal.file(wanted.sha256), wanted.name()) for wanted in in_force]
    for wanted, copy in zip(in_force, copies, strict=True):
        program = copy.program_for(wanted.program)
        fitness = None if program is None else copy.card.programs[program].fitness
        if copy.sha256 != wanted.sha256 or not fitness:
            raise UserError(f"the journal's copy of the model {wanted.name()} is not the one that ran")
        taught.latest_number += 1
        model = TaughtModel(
            number=taught.latest_number,
            sha256=copy.sha256,
            learned_from=copy.card.data,
            fitness=fitness,
            trained=signature,
            tried=signature if wanted.in_shadow else None,
            activated=None if wanted.in_shadow else signature,
        )
        own = taught.of(wanted.source, wanted.program)
        if wanted.in_shadow:
            own.on_trial = model
        else:
            own.activated = [model]
    return taught, copies
