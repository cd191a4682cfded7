"""Journals that released versions wrote, on simulators, with their five models inside. These files never change."""

import pytest

from lineside import config
from lineside.config.line import Line
from lineside.daemon.recovery import recover
from lineside.journal.reader import Journal
from lineside.journal.store import Store
from lineside.reports.replay.driver import Archive, as_it_ran
from tests.support.journals import released
from tests.support.needs import ROOT

FORMATS = [path.name.removesuffix(".sqlite3.xz") for path in sorted(ROOT.glob("tests/released/*.sqlite3.xz"))]


@pytest.fixture(params=[*FORMATS, "format-1 upgraded"])
def journal(request, tmp_path):
    name, _, upgraded = request.param.partition(" ")
    data = released(name, tmp_path)
    store = Store(data)
    while upgraded and store.upgrade_some():
        pass
    store.close()
    with Journal(data) as journal:
        yield journal


def test_every_entry_opens_and_every_verdict_comes_again(journal):
    assert [entry.seq for entry, _ in journal.rows()] == list(range(1, journal.newest_seq() + 1))
    assert list(journal.labels().values()) == ["oil"]
    pairs = [
        pair
        for one in as_it_ran(journal)
        if one.before
        for pair in zip(one.verdict.findings, one.before.findings, strict=True)
    ]
    assert {old.check for _, old in pairs if old.outcome != "ok"} >= {
        "tightening",
        "pattern",
        "multivariate",
        "diagnosis",
        "defect",
    }
    assert [(new.outcome, new.label) for new, _ in pairs] == [(old.outcome, old.label) for _, old in pairs]
    assert [new.score or 0 for new, _ in pairs] == pytest.approx(
        [old.score or 0 for _, old in pairs], rel=2e-3, abs=2e-3
    )


def test_a_daemon_takes_up_its_alarms_baseline_and_open_part(journal, tmp_path):
    [(entry, _)] = journal.rows(kinds=["checkpoint"], newest_first=True, limit=1)
    models = Archive(journal).line(entry.event).models
    line = Line(config.parse(journal.file(entry.event.config), tmp_path / "line.toml"), models.get)
    assert not recover(line).loss
    bolts, bore = line.stations["wheel-bolts"].status(), line.stations["bore"].status()
    assert (bolts.lamp.words(), bolts.open_part, bore.lamp.words()) == ("red", "A2", "yellow")
    assert bore.checks[1].programs[""]["mean"] == pytest.approx(12.0, abs=0.002)


def test_format_2_gives_its_parts_verdicts_and_peoples_decisions_again(tmp_path):
    with Journal(released("format-2", tmp_path)) as journal:
        stored = [entry.event for entry, _ in journal.rows(kinds=["part"])]
        replayed = [one.part for one in as_it_ran(journal) if one.part]
        assert all(len(entry.event.torque_nm) for entry, _ in journal.rows(kinds=["curve"]))

    def verdicts(parts):
        return [(part.part, part.outcome, part.release, part.plc, part.record_seqs) for part in parts]

    assert verdicts(replayed) == verdicts(stored)
    newest = {part.part: part for part in replayed}
    assert (newest["B1"].plc, newest["B5"].plc) == ("ok", "nok")
    assert newest["B2"].reworked and newest["B4"].challenge
    assert (newest["B3"].outcome, newest["B3"].released_by) == ("nok", "quality")
