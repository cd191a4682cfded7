"""Lists and reads a folder of Rexroth result files. Every call may block, as a network share can hang."""

import os
import stat
import time
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from lineside.core.errors import DeviceError, UserError
from lineside.core.records import Curve
from lineside.devices.rexroth.ledger import UNREAD, Ledger, digest, name_of, stamp_of
from lineside.devices.rexroth.protocol import MAX_JSON_BYTES, parse_rexroth

_JUST_MADE_S = 60  # at the very first start, such files do not count as old


class FolderListing(Struct):
    """What one look through the folder and its subfolders found."""

    new: list[tuple[int, str]] = []  # date and path
    old: list[tuple[bytes, bytes]] = []  # name and stamp
    names: set[bytes] = set()
    folders: dict[str, int] = {}  # dates
    cpu_s: float = 0.0


class ResultFile(Struct):
    """One file, and what came of reading it."""

    path: str
    stamp: bytes = b""  # empty when there is nothing to do
    content: bytes = UNREAD
    curve: Curve | None = None
    error: str = ""


class ResultFiles:
    """Finds and reads the result files that the ledger does not have yet."""

    def __init__(self, path: Path, ledger: Ledger) -> None:
        self._path, self.ledger = path, ledger
        self.root = os.path.join(path, "")
        self._opened_s = time.time()
        self._was_mounted = False

    def identity(self) -> tuple[int, int]:
        """Return the folder's device and inode, which change if it is replaced. Raises DeviceError if unmounted."""
        status, mounted = os.stat(self.root), os.path.ismount(self.root)
        if self._was_mounted and not mounted:
            raise DeviceError(f"{self._path} is no longer mounted")
        self._was_mounted = mounted
        return status.st_dev, status.st_ino

    def dates(self, folders: Collection[str]) -> dict[str, int]:
        """Return when each folder last changed."""
        return {folder: _date(folder) for folder in folders}

    def listing(self, sweep: bool, skip_old: bool) -> FolderListing:
        """List the files that are new. A `sweep` also finds those that were written again under a known name.

        With `skip_old`, files from before this start are listed as `old` instead.
        """
        listing, folders, started_s = FolderListing(), [self.root], time.thread_time()
        while folders:
            folder = folders.pop()
            try:
                listing.folders[folder] = _date(folder)
                with os.scandir(folder) as entries:
                    for entry in entries:
                        if entry.is_dir(follow_symlinks=False):
                            if not entry.name.startswith(".") and entry.name != "lost+found":
                                folders.append(entry.path)
                        elif is_result(entry.name):
                            self._list_file(entry.path, listing, sweep, skip_old)
            except FileNotFoundError:
                if folder == self.root:
                    raise
        listing.cpu_s = time.thread_time() - started_s
        return listing

    def _list_file(self, path: str, listing: FolderListing, sweep: bool, skip_old: bool) -> None:
        listing.names.add(name := name_of(path.removeprefix(self.root)))
        if name in self.ledger and not sweep:
            return
        try:
            status = os.stat(path)
        except OSError:
            return  # gone again, or a link to nothing
        if self._is_done(name, status):
            return
        if skip_old and status.st_mtime < self._opened_s - _JUST_MADE_S and status.st_ctime < self._opened_s:
            listing.old.append((name, stamp_of(status)))
        else:
            listing.new.append((status.st_mtime_ns, path))

    def _is_done(self, name: bytes, status: os.stat_result) -> bool:
        """Whether the file is unchanged since it was read, or since it could not be opened."""
        return name in self.ledger and any(
            self.ledger.has(name, stamp_of(status, refused)) for refused in (False, True)
        )

    def read(self, paths: Collection[str]) -> list[ResultFile]:
        return [self._read_file(ResultFile(path), path.removeprefix(self.root)) for path in paths]

    def _read_file(self, file: ResultFile, relative: str) -> ResultFile:
        name = name_of(relative)
        try:
            status = os.stat(file.path)
            if not stat.S_ISREG(status.st_mode) or self._is_done(name, status):
                return file
            file.stamp = stamp_of(status, refused=True)  # stays if it cannot be opened
            with open(file.path, "rb") as opened:
                content = opened.read(min(status.st_size, MAX_JSON_BYTES + 1))
            file.stamp, file.content = stamp_of(status), digest(content)
            if file.content != self.ledger.content(name):  # or it was only touched
                file.curve = replace(parse_rexroth(content, printable_path(relative)), key=file.content.hex())
        except FileNotFoundError:
            file.stamp = b""
        except OSError as error:
            file.error = f"{printable_path(relative)}: {error.strerror}"
        except UserError as error:
            file.error = str(error)
        return file


def is_result(name: str) -> bool:
    """Whether a file's name is that of a result: JSON, and not hidden."""
    return name[-5:].lower() == ".json" and name[0] != "."


def _date(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns
    except FileNotFoundError:
        return 0


def printable_path(path: str) -> str:
    """Return a path as text that can be printed and stored, whatever bytes its name has."""
    return os.fsencode(path).decode(errors="backslashreplace")
