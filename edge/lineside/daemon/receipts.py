"""Remembers which requests have been carried out, so that one that is sent again is only answered again.

A receipt is stored in the same commit as its commands. It so outlasts a restart exactly if they do.
"""

from typing import NamedTuple

import msgspec
from msgspec import Struct

from lineside.core.errors import UserError
from lineside.daemon.answers import Answer

KEPT = 200  # a request is repeated within seconds, or as soon as the box is back


class RequestKey(NamedTuple):
    """What tells one request from all others."""

    id: str  # chosen by whoever sends it
    digest: bytes  # of what it asks for


class _Receipt(Struct, frozen=True):
    seq: int  # the journal's newest number when it was carried out
    digest: bytes
    answer: Answer


class Receipts:
    def __init__(self, memo: dict[str, bytes]) -> None:
        """Start from `memo`, which holds the stored receipts by their request's id and is kept up to date."""
        self._memo = memo

    def find(self, request_id: str, digest: bytes | None = None) -> Answer | None:
        """Return the answer that this request has had. Raises UserError if the id was another request's."""
        if request_id not in self._memo:
            return None
        receipt = self._receipt(request_id)
        if digest not in (None, receipt.digest):
            raise UserError(f"the id {request_id!r} has been used for another command; give each its own")
        return receipt.answer

    def add(self, key: RequestKey, seq: int, answer: Answer) -> dict[str, bytes | None]:
        """Remember an answer. Return the changes to the memo, in which None deletes."""
        changes: dict[str, bytes | None] = {}
        if len(self._memo) >= KEPT:
            oldest = min(self._memo, key=lambda request_id: self._receipt(request_id).seq)
            del self._memo[oldest]
            changes[oldest] = None
        changes[key.id] = self._memo[key.id] = msgspec.msgpack.encode(_Receipt(seq, key.digest, answer))
        return changes

    def _receipt(self, request_id: str) -> _Receipt:
        return msgspec.msgpack.decode(self._memo[request_id], type=_Receipt)
