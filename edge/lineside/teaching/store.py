"""Writes `data_dir/taught/`, so that a crash, a full disk or a power cut leaves the models in force as they were."""

import contextlib
import fcntl
import logging
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from lineside.config.taught_file import FILE_NAME, FOLDER, Taught, model_path, read_taught, report_path
from lineside.core.errors import UserError
from lineside.core.taught import ModelInForce
from lineside.files.atomic import write_atomically
from lineside.teaching.from_journal import last_in_force, taught_from_journal

log = logging.getLogger(__name__)

_CHANGING_LOCK, _TRAINING_LOCK = "changing.lock", "training.lock"
_LOOK_S = 0.2  # longer than `is_training` holds the lock


@contextlib.contextmanager
def changing(data_dir: Path) -> Iterator[Taught]:
    """Give what has been taught, to change and `save`. Nobody else can change it meanwhile."""
    with _explaining_errors(), _lock_path(data_dir, _CHANGING_LOCK).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _bring_back_if_lost(data_dir)  # first, or a step would write a list that lacks them
        try:
            yield read_taught(data_dir)
        finally:
            with contextlib.suppress(OSError, UserError):
                _remove_unlisted(data_dir)


def bring_back(data_dir: Path) -> None:
    """If `taught.json` is gone, write it again with the models that the journal last had in force. Raises UserError."""
    if _lost_models(data_dir):
        with changing(data_dir):
            pass  # which begins by doing it


def _lost_models(data_dir: Path) -> list[ModelInForce]:
    return [] if (data_dir / FOLDER / FILE_NAME).exists() else last_in_force(data_dir)


def _bring_back_if_lost(data_dir: Path) -> None:
    if not (lost := _lost_models(data_dir)):
        return
    path = data_dir / FOLDER / FILE_NAME
    try:
        taught, copies = taught_from_journal(data_dir, lost)
    except UserError as error:
        raise UserError(
            f"{path} is missing, and the taught models that were in force cannot be brought back: {error}. Put a copy"
            " of that folder back. To go on without them, which may pass bolts that they rejected, write {} into"
            " that file"
        ) from None
    for copy in copies:
        write_atomically(model_path(data_dir, copy.sha256), copy.content)
    save(data_dir, taught)
    for model in lost:
        log.warning("%s was missing, so the model %s was brought back from the journal", path, model.name())


def save(data_dir: Path, taught: Taught) -> None:
    """Replace the file in one step. Call it within `changing`."""
    kept = [own for own in taught.programs if own.activated or own.candidates() or own.unfinished]
    content = msgspec.json.encode(msgspec.structs.replace(taught, programs=kept))
    write_atomically(data_dir / FOLDER / FILE_NAME, msgspec.json.format(content) + b"\n")


@contextlib.contextmanager
def saved_unless_it_fails(data_dir: Path, taught: Taught) -> Iterator[None]:
    """Save, and put the earlier file back if the block raises UserError. Call it within `changing`."""
    path = data_dir / FOLDER / FILE_NAME
    earlier = path.with_suffix(".earlier")
    write_atomically(earlier, path.read_bytes())  # now, so that going back needs no room on the disk
    save(data_dir, taught)
    try:
        yield
    except UserError:
        earlier.replace(path)
        raise


def keep_model(data_dir: Path, sha256: str, model: bytes, report: str) -> None:
    """Store a model and its report. Call it within `changing`, and list the model there."""
    write_atomically(report_path(data_dir, sha256), report.encode())
    write_atomically(model_path(data_dir, sha256), model)


@contextlib.contextmanager
def only_training(data_dir: Path) -> Iterator[None]:
    """Hold the right to train, which ends with this process however that ends. Raises UserError if another has it."""
    with _explaining_errors():
        lock = _lock_path(data_dir, _TRAINING_LOCK).open("a")
    with lock:
        if not _take(lock.fileno(), fcntl.LOCK_EX):
            time.sleep(_LOOK_S)
            if not _take(lock.fileno(), fcntl.LOCK_EX):
                raise UserError("another training is running on this box; wait until it has ended")
        yield


def is_training(data_dir: Path) -> bool:
    """Whether any process is training now."""
    try:
        with (data_dir / FOLDER / _TRAINING_LOCK).open() as lock:
            return not _take(lock.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _take(lock: int, mode: int) -> bool:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _lock_path(data_dir: Path, name: str) -> Path:
    (data_dir / FOLDER).mkdir(exist_ok=True)
    return data_dir / FOLDER / name


@contextlib.contextmanager
def _explaining_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "; use sudo" if isinstance(error, PermissionError) else ""
        raise UserError(f"cannot write {error.filename}: {error.strerror}{advice}. Nothing has changed") from error


def _remove_unlisted(data_dir: Path) -> None:
    """Remove the models that nothing lists any more, and what a crash has left half written."""
    listed = {model.sha256 for own in read_taught(data_dir).programs for model in (*own.activated, *own.candidates())}
    for path in (data_dir / FOLDER).iterdir():
        is_half_written = path.name.startswith(".") or path.suffix == ".earlier"
        if is_half_written or (path.suffix in (".onnx", ".html") and path.stem not in listed):
            path.unlink()
