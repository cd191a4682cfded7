"""What some tests need from outside the repository."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("LINESIDE_SHARED", ROOT.parent / "shared"))


def shared(name):
    """A public data set or capture, such as "data/thread_wear". Call it inside a test or a fixture."""
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in the shared folder (see docs/development.md)")
    return SHARED / name


def program(name):
    if not (path := shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")):
        pytest.skip(f"{name} is not installed")
    return path
