"""Tells a message that comes again from another one with the same id and time, as a second spindle sends.

A record's key lists the digests of its messages, so the journal's recent keys carry this across a restart:

    ID@TIME|VALUES|MESSAGE|OTHER|...    with the digests of the result's main values, of its message, and of the others
    ID@TIME|alone||OTHER|...            for a curve whose result never came
    ID@TIME, and ID@TIME curve          the same two in journal format 1, which has no digests
"""

from collections.abc import Iterable, Mapping

from msgspec import json

from lineside.devices.open_protocol.protocol.results import Result
from lineside.devices.open_protocol.protocol.traces import Origin

_SEPARATOR = "|"
_ALONE = "alone"
_FETCHED = "fetched"  # in place of the message's digest, since the history's message is not the one that was sent live
_FORMAT_1_TRACES = "used-traces"  # in its memo: the ID@TIME of traces that differ from their record's
_MAX_REMEMBERED = 20_000  # about five for each tightening, and more than all that can be held


def result_key(result: Result, digests: Iterable[str] = ()) -> str:
    """Return the key of a result's record. `digests` are those of its other messages."""
    message = _FETCHED if result.fetched else result.message_digest
    return _SEPARATOR.join([_name(result.id, result.time), result.values_digest, message, *digests])


def lone_curve_key(origin: Origin, digests: Iterable[str]) -> str:
    return _SEPARATOR.join([_name(origin.id, origin.time), _ALONE, "", *digests])


class SeenMessages:
    """Remembers the latest results and curves, by their keys and digests."""

    def __init__(self) -> None:
        self._seen: dict[str | tuple[str, ...], None] = {}  # digests, and the beginnings of keys; oldest first

    def restore(self, keys: Iterable[str], memo: Mapping[str, bytes]) -> None:
        for key in keys:
            self.add_key(key)
        for name in json.decode(memo.get(_FORMAT_1_TRACES, b"[]"), type=list[str]):
            self._add((name, "traces"))

    def add_key(self, key: str) -> None:
        name, *rest = key.split(_SEPARATOR)
        if not rest:
            self._add((name,))
            return
        values, message, *digests = rest
        self._add((name, values))
        self._add((name, values, message))
        self.add_held(None, digests)

    def add_held(self, result: Result | None, digests: Iterable[str]) -> None:
        """Note messages that have no record yet."""
        if result:
            self.add_key(result_key(result))
        for digest in digests:
            self._add(digest)

    def has_digest(self, digest: str) -> bool:
        return digest in self._seen

    def has_result(self, result: Result) -> bool:
        """Return whether this very result has come before, live or from the history."""
        name = _name(result.id, result.time)
        if result.fetched:
            return (name, result.values_digest) in self._seen
        return (name, result.values_digest, result.message_digest) in self._seen or self.has_fetched(result)

    def has_fetched(self, result: Result) -> bool:
        return (_name(result.id, result.time), result.values_digest, _FETCHED) in self._seen

    def has_lone_curve(self, result: Result) -> bool:
        """Return whether a curve with this result's id and time was recorded without it."""
        name = _name(result.id, result.time)
        return (name, _ALONE) in self._seen or (f"{name} curve",) in self._seen

    def format_1_has_result(self, result: Result) -> bool:
        return (_name(result.id, result.time),) in self._seen

    def format_1_has_trace(self, origin: Origin) -> bool:
        name = _name(origin.id, origin.time)
        return any(fact in self._seen for fact in ((name,), (f"{name} curve",), (name, "traces")))

    def _add(self, fact: str | tuple[str, ...]) -> None:
        self._seen[fact] = None
        if len(self._seen) > _MAX_REMEMBERED:
            del self._seen[next(iter(self._seen))]


def _name(id: int | None, time: str) -> str:
    """Return ID@TIME. Ids start again when some controllers do, so an id alone names no tightening."""
    return f"{'' if id is None else id}@{time.replace(_SEPARATOR, '')}"
