import time

import pytest

from lineside.core import events
from lineside.core.events import Ack, Decision, Label, PartOpened
from lineside.daemon.upkeep import in_use
from lineside.journal import timeline
from lineside.journal.format import DAY_S
from lineside.journal.reader import Journal
from lineside.journal.retention import Retention
from lineside.journal.search import Search
from lineside.reports.part_record import part_record
from lineside.reports.replay.driver import as_it_ran
from tests.journal.test_journal import CHECKPOINT, stored
from tests.support.journals import Writing, writing
from tests.support.lines import gauge_config, gauge_line
from tests.support.rig import until
from tests.support.stations import SOURCES, bolt, limits, loosening, reading


def first_kept(folder, days, today, sent_seq=99):
    store = stored(folder, [(day * DAY_S, event) for day in days for event in (CHECKPOINT, reading(1.0))])
    list(store.sweep(Retention(keep_days=3, now_s=today * DAY_S, sent_seq=sent_seq)))
    with Journal(folder) as journal:
        first = next(entry for entry, _ in journal.rows(kinds=["reading"]))
        assert journal.row(first.seq - 1)[0].event == CHECKPOINT
    return first.time_s / DAY_S


@pytest.mark.parametrize(
    ("today", "sent_seq", "day"),
    [(9.5, 99, 5), (5000, 99, 5), (9.5, 5, 2), (2.5, 99, 0)],
    ids=["old days go", "the clock is years ahead", "the broker has not had them", "the clock is behind"],
)
def test_days_of_work_are_kept_from_a_checkpoint_on(tmp_path, today, sent_seq, day):
    assert first_kept(tmp_path, range(10), today, sent_seq) == day


def test_a_spell_with_the_clock_ahead_does_not_end_the_retention(tmp_path):
    assert first_kept(tmp_path, [0, 2000, *range(1, 10)], 9.5) == 5


def configuration(high):
    return f"""{SOURCES}
[stations.op10]
plc = "line"
expects = {{ tool = 2 }}
checks = [{limits("tool", 30, high)}]
[stations.op20]
checks = [{limits("bore")}]
"""


class Plant:
    def __init__(self, journal):
        self.journal, self.counter = journal, 0

    def part(self, name, *work):
        """Gives its visit and its last record."""
        self.counter += 1
        visit = self.journal.tell("op10", PartOpened(part=name, counter=self.counter))
        return visit, [self.journal.tell("op10", record) for record in work][-1]

    def days_pass(self, days):
        for _ in range(days):
            self.journal.time_s += DAY_S
            self.journal.checkpoint()
            self.part("recent", bolt(), bolt())

    def sweep(self):
        journal = self.journal
        retention = Retention(keep_days=2, now_s=journal.time_s, sent_seq=journal.seq, in_use=in_use(journal.line))
        list(journal.store.sweep(retention))


def test_what_people_or_held_parts_need_stays_and_all_else_goes(tmp_path):
    with writing(tmp_path, configuration(50), step_s=1) as journal, Journal(journal.data) as opened:
        plant, search = Plant(journal), Search(opened)
        _, labelled = plant.part("labelled", bolt(), bolt(False))
        journal.tell("op10", loosening(), bolt(), Label(by="quality", record_seq=labelled, label="oil"))
        _, unlabelled = plant.part("label taken away", bolt(), bolt())
        journal.tell("op10", *(Label(by="quality", record_seq=unlabelled, label=label) for label in ("oil", "")))
        plant.part("held", bolt(), bolt(False))
        plant.part("held", loosening())
        plant.part("repaired", bolt(), bolt(False))
        plant.part("repaired", loosening(), bolt())
        visit, _ = plant.part("released", bolt(), bolt(False))
        journal.tell("op10", Decision(by="quality", reason="concession", fate="released", visit=visit))
        journal.tell("op10", Ack(by="operator"), events.ChallengeStarted(by="quality", expected="nok"))
        plant.part("challenge", bolt(), bolt(False))
        journal.configure(configuration(51), "reload")
        journal.tell("op20", reading(3.0, part="seen"), Ack(by="operator"))
        with journal.one_commit():
            journal.tell("op20", reading(3.0, part="standing"), *[reading(1.5, part="filler")] * 3000)
        plant.days_pass(6)
        plant.sweep()

        def records_by_serial():
            return {one.serial: len(search.history(one.serial).records) for one in search.serials("").items}

        kept = {"labelled": 1, "held": 3, "released": 2, "challenge": 2, "standing": 1, "recent": 8}
        assert records_by_serial() == kept
        assert search.records().total == sum(kept.values()) == opened.query("SELECT count(*) FROM samples")[0][0] + 1
        known = search.history("labelled")
        assert (known.parts[0].outcome, known.alarms[0].acknowledged.by) == ("ok", "operator")
        assert opened.labels() == {labelled: "oil"} and len(search.curve(labelled).torque_nm)
        assert "lacks 3 of this part's operations" in part_record(search, serial="labelled", now_s=0).cautions[-1]
        assert search.history("released").parts[0].decision.event.reason == "concession"
        assert next(opened.rows(kinds=["challenge-ended"]))[0].event.passed
        old_kinds = {kind for (kind,) in opened.query("SELECT kind FROM log WHERE seq < 1000")}
        assert not old_kinds & {"part-opened", "ack"}
        assert b"high = 50" in opened.file(known.records[0].verdict.config)
        assert len(timeline.setup_changes(search)) == 2
        replayed = [one for one in as_it_ran(opened) if one.before]
        assert len(replayed) == 8 and all(one.verdict == one.before for one in replayed)

        # What was kept goes too, once nothing needs it any more.
        journal.tell("op10", Label(by="quality", record_seq=labelled, label=""))
        journal.tell("op20", Ack(by="operator"))
        plant.part("held", bolt())
        plant.days_pass(6)
        plant.sweep()
        assert records_by_serial() == {"released": 2, "challenge": 2, "recent": 8}
        assert opened.query("SELECT kind FROM marks") == [("decision",)]


def test_with_retention_the_file_stops_growing(tmp_path):
    with writing(tmp_path, configuration(50), step_s=1) as journal, Journal(journal.data) as opened:
        plant, pages = Plant(journal), []
        for day in range(14):
            with journal.one_commit():
                last = journal.tell("op20", *(reading(1.5, part=f"{day}-{number}") for number in range(700)))
                journal.tell("op20", Label(by="quality", record_seq=last - 350, label="good"))
            plant.days_pass(1)
            plant.sweep()
            pages += opened.query("PRAGMA page_count")[0]
    assert pages[-1] < 1.1 * pages[5]


def test_the_daemon_applies_the_retention_and_spares_its_standing_alarm(rig):
    config = "keep_days = 2\n" + gauge_config()
    journal = Writing(rig.folder, step_s=1)
    journal.time_s = time.time() - 10 * DAY_S
    journal.configure(config)
    standing, labelled, *good = (journal.tell("op10", reading(value)) for value in (13.0, 12.0, 12.0))
    for _ in range(9):
        journal.time_s += DAY_S
        journal.checkpoint()
        good.append(journal.tell("op10", reading(12.0)))
    journal.tell("op10", Label(by="quality", record_seq=labelled, label="good"))
    journal.store.close()
    _, tower, daemon = gauge_line(rig, config)
    until(lambda: [entry.seq for entry, _ in daemon.rows("reading")] == [standing, labelled, *good[-4:]])
    tower.shows("red")
    assert "has no label" in daemon.command("label", labelled, " ").stdout
    with Journal(daemon.data) as opened:
        assert Search(opened).record(labelled).label is None
