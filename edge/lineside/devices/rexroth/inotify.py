"""Asks Linux to report files that are written or moved into folders. It only saves time, and may miss any of them."""

import asyncio
import contextlib
import ctypes
import os
import struct
from collections.abc import Callable, Collection
from typing import Self

_CLOSE_WRITE, _MOVED_TO, _CREATE, _OVERFLOW, _IS_FOLDER = 0x8, 0x80, 0x100, 0x4000, 0x4000_0000  # see inotify(7)
_EVENT = struct.Struct("iIII")  # watch, mask, cookie, length of the name


class Inotify:
    """Watches folders while it is open inside `with`.

    `heard` gets a file's path, or None when only a look at the folders can tell what is new.
    """

    def __init__(self, heard: Callable[[str | None], object]) -> None:
        self._heard, self._libc = heard, ctypes.CDLL(None)
        self._folders: dict[int, str] = {}

    def __enter__(self) -> Self:
        start = getattr(self._libc, "inotify_init1", None)
        self._fd: int = start(os.O_NONBLOCK | os.O_CLOEXEC) if start else -1
        if self._fd >= 0:
            asyncio.get_running_loop().add_reader(self._fd, self._read)
        return self

    def __exit__(self, *error: object) -> None:
        if self._fd >= 0:
            asyncio.get_running_loop().remove_reader(self._fd)
            os.close(self._fd)

    def watch(self, folders: Collection[str]) -> None:
        """Watch these folders from now on, and no others."""
        if self._fd < 0:
            return
        mask = _CLOSE_WRITE | _MOVED_TO | _CREATE
        watches = {self._libc.inotify_add_watch(self._fd, os.fsencode(folder), mask): folder for folder in folders}
        for watch in self._folders.keys() - watches.keys():
            self._libc.inotify_rm_watch(self._fd, watch)
        self._folders = watches

    def _read(self) -> None:
        with contextlib.suppress(BlockingIOError):
            events, at = os.read(self._fd, 65536), 0
            while at < len(events):
                watch, mask, _, length = _EVENT.unpack_from(events, at)
                at += _EVENT.size + length
                if mask & (_OVERFLOW | _IS_FOLDER):
                    self._heard(None)
                elif length and watch in self._folders:
                    name = os.fsdecode(events[at - length : at].rstrip(b"\0"))
                    self._heard(os.path.join(self._folders[watch], name))
