"""The argument and the result of each paper's `run(trial: Trial) -> Reproduction`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Trial:
    """How a paper's experiments are to be run."""

    seeds: Sequence[int] = (0, 1, 2, 3, 4)
    data: Path | None = None  # a public data set that the user named for this paper: a file or a folder
    quick: bool = False  # a size for tests, of a second or two, whose figures mean little


@dataclass(frozen=True)
class Figure:
    """One measure of one method, as reproduced and as published."""

    experiment: str  # such as "Iris petals, accuracy"
    method: str
    values: Sequence[float]  # one for each seed, or just one where nothing is random
    published: float | str | None = None  # in the same unit; text for such as "above 93"
    unit: str = "%"
    digits: int = 1


@dataclass(frozen=True, kw_only=True)
class Reproduction:
    """What rerunning one paper gave."""

    title: str  # the method and its authors
    data: str  # what it ran on, and whether that is the paper's own data
    figures: Sequence[Figure]
    notes: Sequence[str] = ()  # departures from the paper
