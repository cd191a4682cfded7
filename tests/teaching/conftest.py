"""A journal with enough curves to teach from, and no daemon."""

import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from lineside.synthetic.bolts import bolt
from tests.support.journals import writing
from tests.support.rig import lineside
from tests.teaching.plant import OWN_SHARE

RECORDING = """
sources.tool = { kind = "open-protocol", host = "127.0.0.1", port = 9 }
stations.op10.checks = [{ kind = "tightening", source = "tool" }]
"""


def bolts(count, fault=None, seed=0, **fields):
    rng = np.random.default_rng(seed)
    return [replace(bolt(rng, fault), **{"source": "tool", "program": "7", **fields}) for _ in range(count)]


@pytest.fixture(scope="session")
def _taught_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    with writing(folder, RECORDING) as journal:
        journal.tell("op10", *bolts(40))
    for step in ("train", "activate"):
        lineside("teach", folder / "line.toml", step, "--by", "A", **OWN_SHARE)
    return folder


@pytest.fixture
def taught(_taught_once, tmp_path):
    """The configuration of a box on which model 1 is active for program 7."""
    shutil.copytree(_taught_once, tmp_path, dirs_exist_ok=True)
    return tmp_path / "line.toml"
