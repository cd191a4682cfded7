"""The page round each recipe's own sections. It opens with the verdicts."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence

from lineside.checks.model import Card, Fitness
from lineside.core.text import capitalised
from lineside.reports.drawing.html import Html, facts, page, paragraph, section, tag, warning
from lineside_training.jobs.programs import ProgramFit, positions_words


def heading(program: str, positions: Sequence[str]) -> str:
    """Return "Program 7, position 2", or as much of that as there is."""
    words = [f"program {program}"] if program else []
    if positions:
        words.append(positions_words(positions))
    return capitalised(", ".join(words))


def verdicts(programs: Mapping[str, ProgramFit]) -> Iterator[tuple[str, Fitness]]:
    """Yield every verdict, with the heading of what it is about."""
    for program, own in programs.items():
        for positions, fitness in own.verdicts():
            yield heading(program, positions), fitness


def report(name: str, content: bytes, card: Card, programs: Mapping[str, ProgramFit], notes: Sequence[str]) -> Html:
    """Return the whole report of the model file with this name and content."""
    parts = [_verdict(about, fitness) for about, fitness in verdicts(programs)]
    if card.simulated:
        parts.append(warning("This model has seen only simulated data. Its figures say nothing about a real line."))
    about = {
        "Kind": card.kind,
        "Trained on": card.data,
        "Budget": f"1 false alarm in {card.false_alarm_every:,.0f} good records",
        "SHA-256": hashlib.sha256(content).hexdigest(),
    }
    parts += [facts(about), *map(paragraph, notes)]
    for program, own in programs.items():
        for fit in own.fits:
            title = heading(program, fit.card.positions) or "Results"
            parts.append(section(title, *map(warning, fit.warnings), *fit.summary, *fit.report, level=2))
    return page(f"Training report: {name}", *parts)


def _verdict(about: str, fitness: Fitness) -> Html:
    """Return the box that says whether a model is fit to use, why, and what to do next."""
    headline = f"{about}: {fitness.headline()}" if about else fitness.headline()
    return tag(
        "div",
        paragraph(tag("strong", headline), " ", fitness.why),
        paragraph(tag("strong", "Next: "), fitness.next_step),
        class_="note",
        style=f"border-color:var(--{'green' if fitness.fit_to_use else 'red'});margin:1rem 0",
    )
