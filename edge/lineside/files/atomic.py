"""Replacing a file in one step."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a file to fill, which takes the place of `path` at the end of the `with` block.

    A daemon that reloads, or a power cut, finds the old file or the whole new one.
    """
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.touch()
        with contextlib.suppress(FileNotFoundError):
            partial.chmod(path.stat().st_mode & 0o777 | 0o600)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
    if os.name == "posix":  # training may run on a Windows laptop, which cannot open a folder
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Put the folder's list of files on disk, so that a file that was made, renamed or removed stays so."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)
