"""What has been taught at the line, as it is kept in `data_dir/taught/`.

It lies there and not beside the configuration, because the service may write nowhere else. One small file says which
models there are and which are in force. Models are named by their hash and never change, so replacing that one file is
the only step that can change what the box accepts.
"""

import logging
import os
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from lineside.checks.model import Fitness
from lineside.core.errors import UserError
from lineside.core.taught import ModelInForce

log = logging.getLogger(__name__)

FOLDER = "taught"
FILE_NAME = "taught.json"
FORMAT_VERSION = 1


class Signature(Struct, frozen=True):
    """Who took a step, and when."""

    by: str
    time_s: float


class LearnedCurves(Struct, frozen=True, kw_only=True):
    """Which of its program's tightenings a model learned from, by their numbers in the journal."""

    first_seq: int
    last_seq: int
    left_out: list[int]
    faults: list[int]  # all the others were learned as good


class TaughtModel(Struct, frozen=True, kw_only=True):
    """One model of one program, with what training said of it."""

    number: int  # counts all that were taught on this box, and is what people call it
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
    learned_from: str  # in words
    curves: LearnedCurves | None = None  # not known of one that was brought back from the journal
    fitness: Fitness
    remarks: list[str] = []  # the figures behind the verdict, and what was odd about the curves
    trained: Signature
    tried: Signature | None = None  # when it last went into shadow
    activated: Signature | None = None


class TaughtProgram(Struct, kw_only=True):
    """The models of one program of one tool."""

    source: str
    program: str
    activated: list[TaughtModel] = []  # the last one judges, and the others are there to roll back to
    on_trial: TaughtModel | None = None  # runs in shadow
    trained: TaughtModel | None = None  # the newest, which does nothing yet
    unfinished: Signature | None = None  # a training that has begun and has given no model
    failure: str = ""  # why it gave none, if that is known

    def active(self) -> TaughtModel | None:
        return self.activated[-1] if self.activated else None

    def candidates(self) -> list[TaughtModel]:
        """Return the models that could be activated, the newest first."""
        return [model for model in (self.trained, self.on_trial) if model]


class Taught(Struct, kw_only=True):
    """The content of the file."""

    format_version: Annotated[int, Meta(le=FORMAT_VERSION)] = FORMAT_VERSION
    latest_number: int = 0
    programs: list[TaughtProgram] = []

    def of(self, source: str, program: str) -> TaughtProgram:
        """Return a program's models. One that has none yet is added."""
        for known in self.programs:
            if (known.source, known.program) == (source, program):
                return known
        self.programs.append(TaughtProgram(source=source, program=program))
        return self.programs[-1]

    def in_force(self) -> tuple[ModelInForce, ...]:
        """Return the models that judge, in earnest or in shadow."""
        return tuple(
            ModelInForce(source=own.source, program=own.program, sha256=model.sha256, in_shadow=in_shadow)
            for own in self.programs
            for model, in_shadow in ((own.active(), False), (own.on_trial, True))
            if model
        )


def model_path(data_dir: Path, sha256: str) -> Path:
    return data_dir / FOLDER / f"{sha256}.onnx"


def report_path(data_dir: Path, sha256: str) -> Path:
    return data_dir / FOLDER / f"{sha256}.html"


def read_taught(data_dir: Path) -> Taught:
    """Return what has been taught, which may be nothing. Raises UserError if that cannot be read."""
    path = data_dir / FOLDER / FILE_NAME
    if os.path.isdir(data_dir) and not os.access(data_dir, os.X_OK):  # `lineside check` needs no rights there
        log.warning("what was taught at the line is left out, as there is no permission for %s; use sudo", data_dir)
        return Taught()
    try:
        return msgspec.json.decode(path.read_bytes(), type=Taught)
    except (FileNotFoundError, NotADirectoryError):
        return Taught()
    except OSError as error:
        raise UserError(f"{path}: cannot read what was taught: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UserError(
            f"{path}: it is damaged, or of a newer lineside: {error}. Put a copy back, or move the file away, and"
            " the next start takes the models that were in force from the journal"
        ) from error
