"""Which of a folder's files have been read. It lives in a source's memo, so the files themselves are never touched."""

import hashlib
import os
from collections.abc import Container, Mapping

from lineside.devices.base import Memo

_DIGEST_BYTES = 8
UNREAD = bytes(_DIGEST_BYTES)  # in place of the content's digest
_PAGE = "files/"  # how the keys in the memo begin; each holds one page of entries
_ENTRY_BYTES = 3 * _DIGEST_BYTES  # a file's name, stamp and content
_PAGE_BYTES = 64 * _ENTRY_BYTES  # the newest page is written again with every file
_SLACK = 10_000  # entries for files that are gone, before it is worth writing every page again


def digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=_DIGEST_BYTES).digest()


def name_of(relative_path: str) -> bytes:
    """Return the digest under which the ledger knows a file."""
    return digest(os.fsencode(relative_path))


def stamp_of(status: os.stat_result, refused: bool = False) -> bytes:
    """Return a digest of a file's size and date, which changes when the file is written.

    For a file that could not be opened (`refused`), it also changes with the owner or the permissions.
    """
    return digest(b"%d %d %d" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns if refused else 0))


class Ledger:
    """Keeps digests of each file's name, stamp and content.

    The time of the last file read could not stand in for it, since copies keep their old dates.
    """

    def __init__(self, memo: Mapping[str, bytes]) -> None:
        pages = [memo[key] for key in sorted(memo) if key.startswith(_PAGE)]
        self._files = {
            page[at : at + _DIGEST_BYTES]: page[at + _DIGEST_BYTES : at + _ENTRY_BYTES]
            for page in pages
            for at in range(0, len(page), _ENTRY_BYTES)
        }
        self._number, self._page = (len(pages) - 1, pages[-1]) if pages else (0, b"")
        self._changes: dict[str, bytes | None] = {}

    def __contains__(self, name: bytes) -> bool:
        return name in self._files

    def has(self, name: bytes, stamp: bytes) -> bool:
        """Whether the file is known, and still has this stamp."""
        return self._files.get(name, b"")[:_DIGEST_BYTES] == stamp

    def content(self, name: bytes) -> bytes:
        """Return the digest of the file's content when it was last read, or nothing for an unknown file."""
        return self._files.get(name, b"")[_DIGEST_BYTES:]

    def add(self, name: bytes, stamp: bytes, content: bytes) -> None:
        if len(self._page) >= _PAGE_BYTES:
            self._number, self._page = self._number + 1, b""
        self._files[name] = stamp + content
        self._changes[f"{_PAGE}{self._number:08}"] = self._page = self._page + name + stamp + content

    def is_stale(self, files_present: int) -> bool:
        """Whether so many entries are of files that are gone that `keep_only` is worth its cost."""
        return self._number * _PAGE_BYTES // _ENTRY_BYTES > 2 * files_present + _SLACK

    def keep_only(self, names: Container[bytes]) -> None:
        """Forget all other files, and write every page anew."""
        self._changes |= dict.fromkeys(f"{_PAGE}{number:08}" for number in range(self._number + 1))
        files, self._files, self._number, self._page = self._files, {}, 0, b""
        for name, entry in files.items():
            if name in names:
                self.add(name, entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:])

    def changes(self) -> Memo:
        """Return the changes to the memo since the last call."""
        changes, self._changes = self._changes, {}
        return changes
