"""What a view is made from: the request's parameters, the daemon's state at that moment, and the journal."""

import functools
from collections.abc import Mapping, Sequence

from lineside.config import Config
from lineside.config.titles import Titles
from lineside.core.errors import UserError
from lineside.core.events import Checkpoint
from lineside.core.status import CheckStatus, Status
from lineside.daemon.web.views.words import joined, position_words, program_words, shown_position
from lineside.journal.configurations import Configurations
from lineside.journal.search import Search

_MAX_DIGITS = 18  # SQLite's whole numbers have room for so many
_MAX_NUMBERS = 500  # in one parameter


class Query:
    """A request's parameters. One that is empty counts as left out."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self.given = {name: value for name, value in given.items() if value}
        for name, value in self.given.items():
            if "\0" in value or not _is_unicode(value):
                raise UserError(f"{name} must be text")

    def text(self, name: str) -> str | None:
        return self.given.get(name)

    def number(self, name: str) -> int | None:
        """Return a whole number. Raises UserError for anything else."""
        return _whole_number(name, self.given[name]) if name in self.given else None

    def numbers(self, name: str) -> list[int]:
        """Return whole numbers that are separated by commas. Raises UserError for anything else."""
        texts = self.given[name].split(",") if name in self.given else []
        if len(texts) > _MAX_NUMBERS:
            raise UserError(f"{name} may list at most {_MAX_NUMBERS} numbers")
        return [_whole_number(name, text) for text in texts]

    def one_of(self, name: str, allowed: Mapping[str, object]) -> str | None:
        """Return one of the keys of `allowed`. Raises UserError for anything else."""
        if (value := self.text(name)) is not None and value not in allowed:
            raise UserError(f"{name} must be one of {', '.join(allowed)}")
        return value


def _is_unicode(text: str) -> bool:
    """Whether the text is free of the stand-ins that Python makes of bytes that are not UTF-8."""
    return not any("\ud800" <= character <= "\udfff" for character in text)


def _whole_number(name: str, text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= _MAX_DIGITS):
        raise UserError(f"{name} must be a whole number")
    return int(text)


class ViewContext:
    """It lasts for one request, on the page's thread or in its search process."""

    def __init__(self, search: Search, config: Config, status: Status, standing: Sequence[int]) -> None:
        """`standing` are the numbers of the alarms and drifts that light a lamp."""
        self.search, self.journal = search, search.journal
        self.config, self.status, self.titles = config, status, Titles(config)
        seen = {number for station in status.stations.values() for number in station.drifts_seen_by}
        self.to_acknowledge = set(standing) - seen
        self._earlier: Configurations | None = None

    def config_of(self, sha256: str) -> Config | None:
        """Return the configuration that a record was judged under, or None if it can no longer be read."""
        if sha256 == self.config.sha256:
            return self.config
        self._earlier = self._earlier or Configurations(self.journal)
        return self._earlier.config(sha256) if sha256 else None

    @functools.cached_property
    def running_models(self) -> set[str]:
        """The SHA-256 of each model that is in use."""
        newest = self.journal.rows(kinds=["checkpoint"], newest_first=True, limit=1, bulk=False)
        checkpoints = [entry.event for entry, _ in newest if isinstance(entry.event, Checkpoint)]
        return {sha256 for checkpoint in checkpoints for sha256 in checkpoint.models.values()}

    def running_check(self, station: str, name: str) -> CheckStatus | None:
        checks = self.status.stations[station].checks if station in self.status.stations else []
        return next((check for check in checks if check.name == name), None)

    def place_words(self, station: str, source: str, program: str, position: str) -> str:
        """Return "OP10 · Nutrunner · program 1 · position 3", without what is empty or would be said twice."""
        titles = dict.fromkeys([self.titles.station(station), self.titles.device(source)])
        return joined(*titles, program_words(program), position_words(shown_position(self.config, source, position)))
