"""One program's models: a single one, or one for each group of positions where those differ."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from lineside.checks.model import Fitness, ProgramCard
from lineside_training.jobs.job import Fit, Job

_MOST_NAMED = 8  # positions in one sentence
_BETWEEN_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z])")


@dataclass(frozen=True)
class PositionGroup:
    """Positions of one program that are alike, and their records."""

    positions: list[str]  # empty for all of the program's
    job: Job


@dataclass(frozen=True)
class Division:
    """How a program's records are divided among its models."""

    groups: list[PositionGroup]
    why: str = ""  # in sentences, for the summary


Divider = Callable[[Job], Division]


def undivided(job: Job) -> Division:
    """Return the division in which all positions share one model."""
    return Division([PositionGroup([], job)])


def positions_words(positions: Sequence[str]) -> str:
    """Return "position 4" or "positions 1, 2, 3"."""
    more = f" and {len(positions) - _MOST_NAMED:,} more" if len(positions) > _MOST_NAMED else ""
    return f"{'position' if len(positions) == 1 else 'positions'} {', '.join(positions[:_MOST_NAMED])}{more}"


def said_once(by_group: Sequence[tuple[list[str], Sequence[str]]]) -> list[str]:
    """Return what is said of each group of positions, with whatever holds for several groups said only once."""
    groups_of: dict[str, list[list[str]]] = {}
    for positions, sentences in by_group:
        for sentence in sentences:
            groups_of.setdefault(sentence, []).append(positions)
    by_place: dict[str, list[str]] = {}
    for sentence, groups in groups_of.items():
        if len(groups) > 1 and all(len(positions) == 1 for positions in groups):
            place = f"each of {positions_words([position for (position,) in groups])}"
        else:
            place = ", and at ".join(map(positions_words, groups))
        by_place.setdefault(place, []).append(sentence)
    return [f"At {place}: {' '.join(sentences)}" for place, sentences in by_place.items()]


@dataclass(frozen=True)
class SkippedProgram:
    """A program, or some of its positions, with too little to learn from."""

    positions: list[str]
    why: str

    def fitness(self) -> Fitness:
        return Fitness(
            fit_to_use=False,
            why=f"There is no model for it: {self.why}.",
            next_step="Collect more, and train again. Until then its records are not judged.",
        )


@dataclass(frozen=True)
class ProgramFit:
    """All that training made of one program. With no `fits`, it is left out of the model file."""

    fits: Sequence[Fit]  # each names its positions in its card
    left_out: Sequence[SkippedProgram] = ()
    why_divided: str = ""

    def verdicts(self) -> list[tuple[list[str], Fitness]]:
        """Return the verdict on each group of positions, the bad ones first."""
        verdicts = [(fit.card.positions, fit.fitness) for fit in self.fits if fit.fitness]
        verdicts += [(short.positions, short.fitness()) for short in self.left_out]
        return sorted(verdicts, key=lambda verdict: verdict[1].fit_to_use)

    def card(self) -> ProgramCard:
        """Return the program's card. By position, it is fit to use only if every position is."""
        cards = [replace(fit.card, fitness=fit.fitness) for fit in self.fits]
        if not cards[0].positions:
            return cards[0]
        if not (verdicts := self.verdicts()):
            return ProgramCard(by_position=cards)
        worst = verdicts[0][1]
        alike = [(positions, own) for positions, own in verdicts if own.fit_to_use == worst.fit_to_use]
        sentences = [(positions, _BETWEEN_SENTENCES.split(own.why)) for positions, own in alike]
        why = " ".join(said_once(sentences)[:_MOST_NAMED])
        return ProgramCard(by_position=cards, fitness=replace(worst, why=why))
