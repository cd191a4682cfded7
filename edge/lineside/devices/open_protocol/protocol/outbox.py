"""What the protocol wants done."""

from collections.abc import Callable

from msgspec import Struct

from lineside.core.events import WorkBegun
from lineside.core.records import Curve
from lineside.devices.open_protocol.protocol.framing import Message


class Outbox(Struct):
    """What is to be submitted, counted and sent. Whoever does the I/O empties it.

    `events` and `memo` are one transaction, and `acks` wait for its commit.
    """

    events: list[Curve | WorkBegun] = []
    memo: dict[str, bytes | None] = {}
    acks: list[Message] = []
    requests: list[Message] = []
    counts: list[tuple[str, str, int]] = []  # what, in words, how many
    heard: list[tuple[bytes, Callable[[], str]]] = []  # the bytes, and what puts them in words

    def count(self, what: str, detail: str, n: int = 1) -> None:
        self.counts.append((what, detail, n))
