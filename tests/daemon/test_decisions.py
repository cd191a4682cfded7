import pytest

from lineside.config.titles import Titles
from lineside.core.events import Decision, PartOpened
from lineside.daemon.answers import CommandDone, answer_to
from lineside.daemon.decisions import subjects_in_journal
from tests.support.journals import writing
from tests.support.stations import SOURCES, Bench, bolt, limits, loosening


@pytest.mark.parametrize("by_name", [True, False])
def test_a_part_that_the_station_has_forgotten_is_decided_by_its_newest_verdict(tmp_path, by_name):
    station = f'stations.op = {{ plc = "line", expects = {{ tool = 1 }}, checks = [{limits("tool", 30, 50)}] }}'
    with writing(tmp_path, SOURCES + station) as journal:
        visit = journal.tell("op", PartOpened(part="Wh-1", counter=1))
        for event in (bolt(), loosening(), bolt(False), PartOpened(part="Wh-2", counter=2), bolt()):
            journal.tell("op", event)
    which = {"part": "WH-1"} if by_name else {"visit": visit}
    decision = Decision(by="quality", reason="concession", fate="released", **which)
    [subject] = subjects_in_journal(journal.data, ["op", "other"], decision)
    assert (subject.visit, subject.name, subject.good) == (visit, "Wh-1", False)


def test_a_release_says_what_it_has_passed_over():
    bench = Bench(limits("tool", 30, 50), settings='plc = "line"\nexpects = { tool = 4 }')
    bench.tell(PartOpened(part="A", counter=1), bolt(False), Decision(by="lead", reason="x", fate="scrapped", part="A"))
    release = Decision(by="quality", reason="concession", fate="released", part="A")
    answer = answer_to([CommandDone("op", release, released=bench.station.find_part())], Titles(bench.line.config))
    assert answer.message == "op: A is released, although lead had scrapped it and 3 of its 4 operations are not done"
