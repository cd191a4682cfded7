"""A folder that a Bosch Rexroth controller drops its JSON result files into. The files are only ever read."""

import asyncio
import contextlib
import heapq
import itertools
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from msgspec import Meta
from msgspec.structs import replace

from lineside.core.errors import DeviceError
from lineside.core.records import Curve
from lineside.devices.base import Device, Link, SourceSettings
from lineside.devices.rexroth.inotify import Inotify
from lineside.devices.rexroth.ledger import UNREAD, Ledger, name_of
from lineside.devices.rexroth.result_files import ResultFile, ResultFiles, is_result, printable_path

T = TypeVar("T")
_LOOK_S = 0.5  # between looks at the folders' dates
_OVERDUE_S = 2.0  # green goes out when the disk, or the rest of a file, takes this long
_MIN_SWEEP_S = 2.0  # between sweeps, which check every file's stamp
_SWEEP_SHARE = 0.001  # of one core, for the sweeps that find what was neither announced nor shown by a folder's date
_WATCHED_FOLDERS = 32  # the most recently changed
_BATCH = 16  # files
_FOLDER = "folder"  # the key in the memo of the folder that was last used


class RexrothFolderSettings(SourceSettings, frozen=True, kw_only=True):
    """A source of the kind `rexroth-folder`."""

    gives = "curves"

    path: Path
    old_files: Literal["skip", "judge"] = "skip"  # those that are there when the folder is first used
    settle_s: Annotated[float, Meta(ge=0.5, le=600)] = 5.0  # an unreadable file that rests this long is a bad one

    def names_programs(self) -> bool:
        return True

    def catches_up(self) -> bool:
        return True

    def open(self, link: Link) -> Device:
        return RexrothFolder(self, link)


class RexrothFolder:
    """Watches the folder, and submits a curve for each new result file.

    The disk is touched only from other threads, because a network share can hang.
    """

    def __init__(self, settings: RexrothFolderSettings, link: Link) -> None:
        self._settings, self._link = settings, link
        self._ledger = Ledger(link.memo)
        self._files = ResultFiles(settings.path, self._ledger)
        self._root = self._files.root
        self._queue: dict[str, None] = {}
        self._unfinished: dict[str, tuple[bytes, float]] = {}  # each one's stamp, and since when it has had it
        self._folders: dict[str, int] = {}
        self._unwatched = True  # files may have come unseen since the latest listing
        self._late: set[str] = set()  # those that did, and are not recorded yet

    async def run(self) -> None:
        self._wake = asyncio.Event()
        self._announced = self._has_read_a_file = self._look_again = False
        self._next_sweep_s, self._unwatched = 0.0, True
        try:
            with Inotify(self._notified) as self._inotify:
                identity = await self._on_disk(self._files.identity)
                while True:
                    await self._look(identity)
                    await self._read_queue()
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_LOOK_S):
                            await self._wake.wait()
                    self._wake.clear()
        except OSError as error:
            raise DeviceError(f"cannot read {error.filename or self._settings.path}: {error.strerror}") from error

    def _notified(self, path: str | None) -> None:
        """Queue the file that inotify reports. With no path, have the next look be a sweep."""
        if path is None:
            self._next_sweep_s = 0.0
        elif is_result(os.path.basename(path)):
            self._queue[path] = None
        self._announced = True
        self._wake.set()

    async def _look(self, identity: tuple[int, int]) -> None:
        """List the folder if it may have changed unannounced or a sweep is due, and queue the new files."""
        found, dates = await self._on_disk(lambda: (self._files.identity(), self._files.dates(self._folders)))
        if found != identity:
            raise DeviceError(f"{self._settings.path} was replaced")
        # Nothing announces what another computer writes to a share, but the folder's date changes.
        unexplained = dates != self._folders and not self._announced
        self._folders, self._announced = dates, False
        sweep = time.monotonic() >= self._next_sweep_s
        if not (sweep or unexplained or self._look_again or self._unwatched):
            return
        first = self._link.memo.get(_FOLDER) != os.fsencode(self._root)
        if sweep:
            self._next_sweep_s = time.monotonic() + _MIN_SWEEP_S
        listing = await self._on_disk(
            lambda: self._files.listing(sweep, first and self._settings.old_files == "skip"), long=True
        )
        if sweep and self._next_sweep_s:
            self._next_sweep_s += listing.cpu_s / _SWEEP_SHARE
        recent = heapq.nlargest(_WATCHED_FOLDERS, listing.folders, key=listing.folders.__getitem__)
        folders = {path: listing.folders[path] for path in (self._root, *recent)}
        # A file may have come before its folder was watched, or within the same tick of a coarse date.
        self._folders, self._look_again = folders, unexplained or not folders.keys() <= self._folders.keys()
        await self._on_disk(lambda: self._inotify.watch(folders))
        self._queue = dict.fromkeys(path for _, path in sorted(listing.new)) | self._queue
        if self._unwatched:
            self._late, self._unwatched = {*self._queue, *self._unfinished}, False
        for name, stamp in listing.old:
            self._ledger.add(name, stamp, UNREAD)
        if listing.old:
            detail = 'files from before the first start are not judged, unless `old_files = "judge"`'
            self._link.count("old_files", detail, len(listing.old))
        # Until a file has been read, an empty folder may only be an absent share.
        if self._has_read_a_file and self._ledger.is_stale(len(listing.names)):
            self._ledger.keep_only(listing.names)
        changes = dict(self._ledger.changes())
        if first:
            changes[_FOLDER] = os.fsencode(self._root)
        if changes:
            self._link.submit(memo=changes)

    async def _read_queue(self) -> None:
        """Read the queued files and those that were not whole before, and submit their curves."""
        self._queue = dict.fromkeys(self._unfinished) | self._queue
        self._report_health()
        paths, self._queue = iter(self._queue), {}
        while batch := list(itertools.islice(paths, _BATCH)):
            files = await self._on_disk(lambda: self._files.read(batch))
            curves = [curve for file in files if (curve := self._take(file))]
            self._report_health()
            if changes := self._ledger.changes():
                self._link.submit(*curves, memo=changes)
                await self._link.stored()  # so that a backlog is read no faster than it is stored

    def _take(self, file: ResultFile) -> Curve | None:
        """Enter a file in the ledger and return its curve, if it has one. An unreadable file gets `settle_s` first."""
        now_s, relative = time.monotonic(), file.path.removeprefix(self._root)
        stamp, since_s = self._unfinished.pop(file.path, (b"", now_s))
        late = self._unwatched or file.path in self._late
        self._late.discard(file.path)
        if not file.stamp:
            if stamp:
                self._link.count("vanished_files", f"{relative!r} went away before it was whole")
            return None
        since_s = since_s if stamp == file.stamp else now_s
        if file.error and now_s - since_s < self._settings.settle_s:
            self._unfinished[file.path] = (file.stamp, since_s)
            if late:
                self._late.add(file.path)
            return None
        self._ledger.add(name_of(relative), file.stamp, file.content)
        self._has_read_a_file = True
        if file.error:
            self._link.count("bad_files", file.error)
            return Curve(id=printable_path(relative), fault=file.error, late=late)
        return replace(file.curve, late=late) if file.curve else None

    def _report_health(self) -> None:
        """Say that the source is down while a file stays unreadable, and otherwise up."""
        overdue_s = time.monotonic() - _OVERDUE_S
        if stuck := next((path for path, (_, since_s) in self._unfinished.items() if since_s <= overdue_s), None):
            self._link.down(f"{printable_path(stuck)} is not a whole result file")
        else:
            self._link.up()

    async def _on_disk(self, work: Callable[[], T], long: bool = False) -> T:
        """Do the work on another thread and return its result. The source is down while the folder does not answer."""
        job = asyncio.get_running_loop().run_in_executor(None, work)
        try:
            while not (await asyncio.wait([job], timeout=_OVERDUE_S))[0]:
                if long:  # a long listing is no fault while the folder answers
                    await self._on_disk(self._files.identity)
                else:
                    self._unwatched = True
                    self._link.down(f"{self._settings.path} does not answer")
            return job.result()
        finally:
            job.cancel()
