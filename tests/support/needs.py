"""What some tests need from outside the repository."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("LINESIDE_SHARED", ROOT.parent / "shared"))


def _skip(why):
    import pytest  # the benchmarks' environment has none, and they use only the paths

    pytest.skip(why)


def shared(name):
    """A public data set or capture, such as "data/thread_wear". Call it inside a test or a fixture."""
    if not (SHARED / name).exists():
        _skip(f"{name} is not in the shared folder (see docs/public-data.md)")
    return SHARED / name


def program(name):
    if not (path := shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")):
        _skip(f"{name} is not installed")
    return path
