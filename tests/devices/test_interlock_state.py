"""The interlock's logic, with no bus and no disk."""

import msgspec
import pytest

from lineside.core.events import PartGone, PartOpened
from lineside.core.lamp import Signals
from lineside.core.records import Outcome
from lineside.devices.modbus.protocol import interlock
from lineside.devices.modbus.protocol.interlock import NO_VERDICT, NOK, NOT_JUDGED, OK, CountedPart, InterlockBlock
from lineside.devices.modbus.protocol.part_counter import PartCounter

GONE = PartGone()


def opened(count, name="", variant=""):
    return PartOpened(counter=count, part=name, variant=variant)


def at_part(count, name="", modulus=2**16):
    return interlock.InterlockState(CountedPart(PartCounter(count), name, opened=True), modulus)


def poll(state, count, name="", wiped=False, variant=0):
    block = InterlockBlock(int(not wiped), (0,) * 5, variant, count, False, b"")
    return state.turn_to(block, name).events if state.has_moved(block) else []


def written(state):
    return state.answer()[interlock.VERDICT - interlock.READY]


def show(state, verdict, counter=5, visit=1):
    state.show(Signals(ready=True, counter=counter, verdict=verdict, visit=visit))


def store(state, works=True):
    state.disk_answered(state.verdict_number, works)


@pytest.mark.parametrize(
    ("before", "found", "events", "verdict"),
    [
        ((5,), {"count": 5}, [], NO_VERDICT),
        ((5,), {"count": 6, "name": "B", "variant": 12}, [opened(6, "B", "12")], NO_VERDICT),
        ((5,), {"count": 8, "name": "B"}, [opened(6), opened(7), opened(8, "B")], NO_VERDICT),
        ((65535,), {"count": 0}, [opened(0)], NO_VERDICT),
        # The PLC has restarted.
        ((5,), {"count": 0, "wiped": True}, [GONE], NO_VERDICT),
        ((99,), {"count": 0, "wiped": True}, [GONE], NO_VERDICT),
        ((5, "A"), {"count": 0, "name": "B", "wiped": True}, [GONE], NO_VERDICT),
        ((5,), {"count": 1, "wiped": True}, [GONE, opened(1)], NO_VERDICT),
        ((5,), {"count": 6, "wiped": True}, [GONE, opened(6)], NO_VERDICT),
        ((5, "A"), {"count": 5, "name": "A", "wiped": True}, [GONE], NOT_JUDGED),
        ((5, "A"), {"count": 5, "name": "B", "wiped": True}, [GONE, opened(5, "B")], NO_VERDICT),
        # The counter falls to 0 while the PLC runs on.
        ((49,), {"count": 0}, [GONE], NOT_JUDGED),
        ((49, "A"), {"count": 0, "name": "A"}, [GONE], NOT_JUDGED),
        ((49, "A"), {"count": 0, "name": "B"}, [opened(0, "B")], NO_VERDICT),
        ((49, "", 50), {"count": 0}, [opened(0)], NO_VERDICT),
        ((48, "", 50), {"count": 1}, [opened(49), opened(0), opened(1)], NO_VERDICT),
        ((20, "", 50), {"count": 1, "wiped": True}, [GONE, opened(1)], NO_VERDICT),
    ],
)
def test_what_the_counter_means(before, found, events, verdict):
    state = at_part(*before)
    show(state, None, before[0])
    assert poll(state, **found) == events
    store(state)
    assert written(state) == verdict


def test_a_retained_count_that_comes_back_after_a_restart_opens_nothing():
    state = at_part(57)
    show(state, Outcome.OK, 57)
    assert poll(state, 0, wiped=True) + poll(state, 57) == [GONE]
    show(state, Outcome.OK, 57)
    store(state)
    assert written(state) == NOT_JUDGED


def test_each_change_of_the_verdict_waits_for_the_disk_anew():
    state = at_part(5)
    for verdict, code in [(Outcome.OK, OK), (None, NO_VERDICT), (Outcome.NOK, NOK), (Outcome.OK, OK)]:
        show(state, verdict)
        assert written(state) == NO_VERDICT
        store(state, works=False)
        assert written(state) == NO_VERDICT
        store(state)
        assert written(state) == code


@pytest.mark.parametrize("meanwhile", [[(None, 1), (Outcome.OK, 1)], [(Outcome.OK, 2)], [(Outcome.NOK, 1)]])
def test_the_disks_answer_is_not_lent_to_a_later_verdict(meanwhile):
    state = at_part(5)
    show(state, Outcome.OK)
    asked = state.verdict_number
    for verdict, visit in meanwhile:
        show(state, verdict, visit=visit)
    state.disk_answered(asked, True)
    assert written(state) == NO_VERDICT and state.awaits_disk()


def test_a_new_part_with_the_same_count_does_not_get_the_old_verdict():
    state = at_part(5, "A")
    show(state, Outcome.OK)
    store(state)
    poll(state, 5, "B", wiped=True)
    store(state)
    assert written(state) == NO_VERDICT


def test_only_a_rising_edge_acknowledges():
    state = at_part(5)
    levels = [True, True, False, True, True, False]
    found = [(state.is_asked_to_acknowledge(level), state.answer()[-1]) for level in levels]
    assert found == [(False, False)] * 3 + [(True, True), (False, True), (False, False)]


def test_the_memo_of_journal_format_1_is_read():
    kept = b'{"counter":{"last":5,"before_zero":0},"name":"A","opened":true}'
    assert msgspec.json.decode(kept, type=CountedPart) == at_part(5, "A").part
