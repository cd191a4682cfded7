"""Text that waits on disk, since a file's head depends on all of its rows."""

from collections.abc import Iterator
from typing import IO

_HELD_CHARS = 1 << 20  # in memory, before they are written


class Spool:
    """Takes texts for numbered sections in any order, and hands back each section's in the order that they came."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self.is_ascii = True
        self._scratch = scratch
        self._held: dict[int, list[str]] = {}
        self._held_chars = 0
        self._places: dict[int, list[tuple[int, int]]] = {}  # by section, the start and size of each piece in the file

    def add(self, section: int, text: str) -> None:
        self._held.setdefault(section, []).append(text)
        self._held_chars += len(text)
        if self._held_chars > _HELD_CHARS:
            self.flush()

    def flush(self) -> None:
        """Write all that is held in memory to the scratch file."""
        for section, texts in self._held.items():
            content = "".join(texts).encode()
            self.is_ascii &= content.isascii()
            self._places.setdefault(section, []).append((self._scratch.tell(), len(content)))
            self._scratch.write(content)
        self._held, self._held_chars = {}, 0

    def sections(self) -> list[int]:
        return sorted(self._places)

    def read(self, section: int) -> Iterator[bytes]:
        """Yield a section, after the last `flush`. No piece ends within a text that was added."""
        for start, size in self._places[section]:
            self._scratch.seek(start)
            yield self._scratch.read(size)
