import contextlib
import json
import math
import sqlite3
import tomllib

import msgspec
import numpy as np
import pytest

import lineside
from lineside.config.line import Line
from lineside.core.errors import UserError
from lineside.core.events import Ack, Cancelled, Checkpoint, Entry, Health, Label, PartOpened, PartTimeout
from lineside.core.records import Finding, Outcome, Verdict
from lineside.daemon.recovery import recover
from lineside.journal import encoding
from lineside.journal.format import is_damage
from lineside.journal.reader import Journal
from lineside.journal.store import Store, Transaction
from tests.support.journals import two_stations, writing
from tests.support.needs import ROOT
from tests.support.stations import curve, reading

CHECKPOINT = Checkpoint(cause="routine", box="box", config="", models={}, state=b"state")


def stored(folder, timed_events):
    rows = []
    for seq, (time_s, event) in enumerate(timed_events, 1):
        verdict = None
        if source := getattr(event, "source", ""):
            verdict = Verdict(record="", part=event.part, program="", outcome=Outcome.OK, findings=[], source=source)
        rows.append((Entry(seq, time_s, "op", event), verdict))
    store = Store(folder)
    store.commit(Transaction(rows))
    return store


@pytest.fixture
def shift(tmp_path):
    with writing(tmp_path, two_stations("expects = { bore = 2 }")) as journal:
        journal.tell("op10", PartOpened(part="Ä-1", counter=0), reading(12.031, id="x", units={"value": "mm"}))
        journal.tell("op10", reading(math.nan), Cancelled(source="bore", channel="value"), reading(12.2, program="7"))
        journal.tell("op10", Health(device="bore", up=False, reason="unplugged"), PartTimeout(), Ack(by="operator"))
        journal.tell("op20", curve(source="nutrunner", values={"tool": "T1", "torque_nm": 40.0}, batch_count=2))
    return journal


def test_every_entry_and_verdict_comes_back_as_it_was(shift):
    with Journal(shift.data) as journal:
        assert encoding.encode_event(list(journal.rows())) == encoding.encode_event(shift.rows)


def test_other_programs_read_verdicts_events_and_values_with_plain_sql(shift):
    with contextlib.closing(sqlite3.connect(shift.data / "journal.sqlite3")) as db:
        log = db.execute("SELECT seq, time_s, kind, station, source, outcome, verdict, event FROM log").fetchall()
        values = db.execute("SELECT part, value, unit FROM measurements WHERE channel = 'value'").fetchall()
        [(peak_nm,)] = db.execute("SELECT value FROM measurements WHERE channel = 'peak_torque_nm'")
    for (seq, time_s, kind, station, source, outcome, text, event), (entry, verdict) in zip(
        log, shift.rows, strict=True
    ):
        assert (seq, time_s, station) == (entry.seq, entry.time_s, entry.station)
        assert msgspec.msgpack.decode(event)["kind"] == kind == entry.event.__struct_config__.tag
        assert (text and json.loads(text)) == msgspec.to_builtins(verdict)
        assert source == (verdict and verdict.source)
        assert not verdict or outcome == verdict.outcome
    assert values == [("Ä-1", 12.031, "mm"), ("Ä-1", None, ""), ("Ä-1", 12.2, "")]
    assert peak_nm == 40


def test_a_part_that_never_ends_makes_no_shape_for_each_attempt(tmp_path):
    with writing(tmp_path, two_stations("expects = { bore = 1 }")) as journal:
        journal.tell("op10", PartOpened(counter=1), *[reading(12.2), Cancelled(source="bore", channel="value")] * 100)
    with Journal(journal.data) as opened:
        assert list(opened.rows()) == journal.rows
        assert max(verdict.attempt for _, verdict in journal.rows if verdict) == 100
        assert opened.query("SELECT count(*) FROM shapes") < [(50,)]


def test_a_record_comes_back_to_the_last_digit(tmp_path):
    torque_nm = np.r_[np.random.default_rng(0).normal(size=49), np.nan]
    stored(tmp_path, [(0, curve(torque_nm=torque_nm, part="Ä\0'")), (0, reading(math.nan))]).close()
    with Journal(tmp_path) as journal:
        first, second = (entry.event for entry, _ in journal.rows())
        assert not len(journal.row(1, bulk=False)[0].event.torque_nm)
    assert (first.torque_nm.tobytes(), first.part) == (torque_nm.tobytes(), "Ä\0'")
    assert math.isnan(second.values["value"])


def test_rows_are_in_sequence_whatever_the_clock_said_and_filters_combine(tmp_path):
    events = [(-n, reading(n, part=f"P{n % 3}")) for n in range(4200)] + [(5, Ack(by="operator"))]
    labels = [(2, "burr"), (2, "good"), (3, "burr"), (3, "")]
    events += [(5, Label(by="operator", record_seq=seq, label=label)) for seq, label in labels]
    stored(tmp_path, events).close()
    with Journal(tmp_path) as journal:

        def seqs(**filters):
            return [entry.seq for entry, _ in journal.rows(**filters)]

        assert seqs() == list(range(1, 4206))
        assert seqs(source="bore", newest_first=True, limit=3700) == list(range(4200, 500, -1))
        assert seqs(part="P1", since_s=-9, kinds=["reading"]) == [2, 5, 8]
        assert seqs(part="P1' OR '1") == []
        assert seqs(kinds=["ack"]) == [4201]
        assert journal.labels() == {2: "good"}


class Taught(msgspec.Struct, frozen=True, tag_field="kind", tag="taught"):
    by: str
    curves: list[int]


class LaterFinding(Finding, frozen=True, kw_only=True):
    confidence: float = 0.0


class LaterVerdict(Verdict, frozen=True, kw_only=True):
    shift: str = ""


def test_a_later_version_can_add_fields_and_kinds_and_this_one_says_what_it_cannot_read(tmp_path):
    finding = LaterFinding(check="limits", outcome=Outcome.OK, confidence=0.25)
    verdict = LaterVerdict(record="", part="", program="", outcome=Outcome.OK, findings=[finding], shift="night")
    rows = [(Entry(1, 0.0, "op", reading(1.0)), verdict), (Entry(2, 0.0, "op", Taught("quality", [1])), None)]
    with contextlib.closing(Store(tmp_path)) as store:
        store.commit(Transaction(rows))
    with Journal(tmp_path) as journal:
        (text, _), (_, event) = journal.query("SELECT verdict, event FROM log")
        assert msgspec.json.decode(text, type=LaterVerdict).shift == "night"
        assert json.loads(text)["findings"][0]["confidence"] == 0.25
        assert msgspec.msgpack.decode(event, type=Taught) == rows[1][0].event
        assert journal.row(1)[1].outcome is Outcome.OK
        with pytest.raises(UserError, match="'taught', which needs a newer lineside") as refusal:
            journal.row(2)
    assert not is_damage(refusal.value.__cause__)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE shapes SET fields = CAST(x'ff' AS TEXT)",
        "UPDATE entries SET findings = '[1]'",
        "UPDATE samples SET packed = substr(packed, 1, 40)",
        "DELETE FROM shapes",
        "DELETE FROM counters",
    ],
)
def test_bytes_that_sqlite_cannot_tell_are_wrong_count_as_damage_and_stop_no_start(shift, damage):
    with contextlib.closing(sqlite3.connect(shift.data / "journal.sqlite3")) as db, db:
        db.execute(damage)
    assert recover(Line(shift.line.config)).loss.label == "damaged"


def test_a_commit_that_is_given_again_stores_nothing_twice(shift):
    shift.store.commit(Transaction(shift.rows))
    with Journal(shift.data) as journal:
        assert len(list(journal.rows())) == len(shift.rows)


def test_another_programs_database_is_left_alone(tmp_path):
    with sqlite3.connect(tmp_path / "journal.sqlite3") as db:
        db.execute("CREATE TABLE orders (id)")
    with pytest.raises(UserError, match="not a lineside journal"):
        Store(tmp_path).commit(Transaction())


def test_checkpoints_name_the_packages_own_version():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == lineside.VERSION
