"""Lets a start know whether the run before it stored all that it judged, though that run's disk may have failed.

A run whose disk fails cannot write down that it has. So each run leaves two marks beforehand, and only a stop that has
stored everything takes them away:

- An empty file in `data_dir` says that a run has not ended well.
- A file in memory, which outlives the daemon but not the box, holds the `seq` up to which the journal must reach.

After a kill, the journal is held against that number. After a power cut the number is gone, and nothing can show that
the disk was working to the end.
"""

import contextlib
import hashlib
import logging
import os
from pathlib import Path

from lineside.core.events import JournalLoss
from lineside.daemon.systemd import runtime_directory
from lineside.files.atomic import sync_folder

log = logging.getLogger(__name__)

RUNNING_NAME = "running"
_SEQ_BYTES = 8


def memory_mark(data_dir: Path) -> Path:
    """Return the file in memory for this `data_dir`."""
    name = hashlib.sha256(os.fsencode(data_dir.resolve())).hexdigest()[:16]
    return (runtime_directory() or Path("/dev/shm")) / f"lineside-{name}"


class RunMarks:
    """Leaves, reads and removes the two marks of one `data_dir`."""

    def __init__(self, data_dir: Path) -> None:
        self._on_disk, self._in_memory = data_dir / RUNNING_NAME, memory_mark(data_dir)
        self._descriptor: int | None = None

    def loss_in_last_run(self, stored_seq: int) -> JournalLoss | None:
        """Return what the last run may have lost, given the journal's newest entry."""
        if not self._on_disk.exists():
            return None
        due_seq = self._read()
        if due_seq is None:
            reason = "the box lost power or was reset while it was running; its last verdicts may not have been stored"
            return JournalLoss(label="interrupted", reason=reason)
        if due_seq > stored_seq:
            lost = due_seq - stored_seq
            reason = f"lineside stopped before it could store its last entries ({lost}); an alarm may have been lost"
            return JournalLoss(label="not stored", reason=reason, lost=lost)
        return None

    def begin(self, due_seq: int) -> None:
        """Leave both marks. Raises OSError if `data_dir` cannot be written, since a loss would then leave no trace."""
        try:
            self._descriptor = _open_own(self._in_memory, os.O_WRONLY | os.O_CREAT)
        except OSError as error:
            log.warning("after a kill, the next start will not know whether anything was lost: %s", error)
        self.must_store(due_seq)
        self._on_disk.touch()
        sync_folder(self._on_disk.parent)

    def must_store(self, seq: int) -> None:
        """Note that a person must be told if the journal ends before this entry."""
        if self._descriptor is not None:
            try:
                os.pwrite(self._descriptor, seq.to_bytes(_SEQ_BYTES, "big"), 0)
            except OSError:  # the number that is there would now prove too much
                with contextlib.suppress(OSError):
                    self._in_memory.unlink()

    def end(self) -> None:
        """Take the marks away, as everything has been stored."""
        with contextlib.suppress(OSError):
            self._on_disk.unlink()
            sync_folder(self._on_disk.parent)
            self._in_memory.unlink()

    def _read(self) -> int | None:
        """Return the `seq` in the mark in memory, or None if that is gone."""
        try:
            with open(_open_own(self._in_memory, os.O_RDONLY), "rb") as file:
                content = file.read()
        except OSError:
            return None
        return int.from_bytes(content, "big") if len(content) == _SEQ_BYTES else None


def _open_own(path: Path, flags: int) -> int:
    """Open a file in a folder that everybody may write to, unless somebody else has put it there."""
    descriptor = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
    if os.fstat(descriptor).st_uid != os.geteuid():
        os.close(descriptor)
        raise PermissionError(f"{path} belongs to another user")
    return descriptor
