"""A source, a light and a check each take one file and one line, as docs/architecture.md says."""

import sys

from tests.support.needs import ROOT
from tests.support.rig import json_lines, lineside, until

CONFIG = """
sources.counter = { kind = "list", numbers = [2, 4, 5] }
lights.note = { kind = "file", file = "lamp.txt" }
stations.bench = { light = "note", checks = [{ kind = "even", source = "counter" }] }
"""


def test_new_kinds_are_checked_run_and_replayed(rig, tmp_path, monkeypatch):
    monkeypatch.setattr("tests.support.rig.LINESIDE", [sys.executable, "-m", "tests.support.new_kinds"])
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    daemon = rig.daemon(CONFIG)
    assert [verdict.outcome for _, verdict in daemon.judged(3)] == ["ok", "ok", "nok"]
    until(lambda: (tmp_path / "lamp.txt").exists() and (tmp_path / "lamp.txt").read_text() == "red")
    assert "it is odd" in daemon.command("status").stdout
    assert daemon.stop() == 0
    assert "even" in lineside("check", daemon.config).stdout
    assert [line["outcome"] for line in json_lines("replay", daemon.data, "--json")] == ["ok", "ok", "nok"]
