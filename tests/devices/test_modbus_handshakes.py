"""The handshakes, with no bus: what each run of polls gives."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineside.devices.modbus.protocol.handshake import (
    ABANDONED,
    DOUBTFUL_DROP,
    ByCounter,
    ByReady,
    Contents,
    HandoverState,
    Poll,
    RecordDue,
)
from lineside.devices.modbus.protocol.part_counter import PartCounter

OUTAGE = None
TORN = object()


def play(handshake, polls):
    """Each poll is (signals, value), and a value of 0 is blank. Returns the records and the writes."""
    records, writes = [], []
    for each in polls:
        if each is OUTAGE:
            handshake.watching = False
            continue
        poll, value = each
        steps = [handshake.polled(poll)]
        if steps[0].fetch:
            contents = Contents() if value is TORN else Contents(f"{poll.counter}:{value}", str(value), not value)
            steps.append(handshake.fetched(poll, contents))
        for owed in (owed for step in steps for owed in step.records):
            record = owed.fault or ("torn" if value is TORN else value)
            records.append(("late", record) if owed.late else record)
        writes += [step.write for step in steps if step.write is not None]
    return records, writes


def bare(*polls):
    return play(ByCounter(2**16), [each and (Poll(counter=each[0]), each[1]) for each in polls])[0]


FIRST_LAP = [(1, 9), (2, 11), (3, 12), (0, 13)]  # of a counter that runs from 0 to 3


@pytest.mark.parametrize(
    ("polls", "records"),
    [
        ([(7, 10), (7, 10), (8, 10), (9, 11)], [10, 11]),
        ([(7, 10), (10, 11)], ["2 parts were missed", 11]),
        ([(7, 10), OUTAGE, (8, 11), (9, 12)], [("late", 11), 12]),
        ([(7, 10), OUTAGE, (9, 11)], [("late", "1 part was missed"), ("late", 11)]),
        # It comes round.
        ([(48, 10), (49, 11), (0, 13), (0, 13), (1, 12)], [11, 13, 12]),
        ([(98, 10), (99, 11), (0, 11)], [11, 11]),
        ([(48, 10), (49, 11), (0, 11), (1, 12)], [11, DOUBTFUL_DROP, 12]),
        ([(48, 10), (49, 11), (0, TORN)], [11, DOUBTFUL_DROP]),
        ([(49, 10), (0, 13)], [DOUBTFUL_DROP]),
        ([(48, 10), (49, 0), (0, 0)], [0, DOUBTFUL_DROP]),
        ([(46, 10), (47, 11), OUTAGE, (0, 13)], [11, ("late", DOUBTFUL_DROP)]),
        ([(48, 10), (49, 11), OUTAGE, (1, 13)], [11, ("late", DOUBTFUL_DROP), ("late", 13)]),
        # Its lap is known.
        ([*FIRST_LAP, (1, 5), (2, 5), (3, 5), (0, 5)], [11, 12, 13, 5, 5, 5, 5]),
        ([*FIRST_LAP, (1, 5), (2, 5), (3, 5), (1, 6)], [11, 12, 13, 5, 5, 5, "1 part was missed", 6]),
        ([*FIRST_LAP, (1, 5), (2, 5), (0, 6)], [11, 12, 13, 5, 5, "1 part was missed", 6]),
        ([*FIRST_LAP, (1, 5), (2, 5), (3, 5), OUTAGE, (0, 6)], [11, 12, 13, 5, 5, 5, ("late", 6)]),
        ([*FIRST_LAP, (1, 5), (2, 5), (3, 5), (4, 6)], [11, 12, 13, 5, 5, 5, 6]),
        # The device restarts.
        ([(48, 10), (49, 11), (0, 0), (1, 12)], [11, 12]),
        ([(48, 10), (49, 11), OUTAGE, (0, 0), (49, 11), (50, 12)], [11, 12]),
        ([(48, 10), (49, 11), OUTAGE, (0, 11), (49, 11)], [11, ("late", DOUBTFUL_DROP)]),
        ([(98, 10), (99, 11), OUTAGE, (0, 11)], [11, ("late", DOUBTFUL_DROP)]),
    ],
)
def test_a_bare_counter(polls, records):
    assert bare(*polls) == records


@given(st.integers(2, 300), st.integers(0, 299), st.lists(st.sampled_from([11, 12, 13]), max_size=400))
def test_with_any_modulus_each_part_gives_one_record(modulus, start, values):
    polls = [((start + n) % modulus, value) for n, value in enumerate([10, *values])]
    records = bare(*polls)
    for record, (count, value) in zip(records, polls[1:], strict=True):
        assert record == value or (record == DOUBTFUL_DROP and count == 0)


@pytest.mark.parametrize(
    ("polls", "records", "writes"),
    [
        ([(5, 4, 10), (5, 5, 10), OUTAGE, (6, 5, 10)], [10, 10], [5, 6]),
        ([(5, 4, 10), OUTAGE, (5, 4, 10)], [10], [5, 5]),
        ([(1, 0, 10), (1, 0, 10), (1, 0, 11)], [10, 11], [1, 1, 1]),
        ([(49, 48, 10), OUTAGE, (0, 49, 13), (0, 49, 13)], [10, 13], [49, 0, 0]),
        ([(49, 48, 10), (0, 49, 10)], [10, DOUBTFUL_DROP], [49, 0]),
        ([(99, 98, 10), (0, 0, 10), (1, 0, 11)], [10, 11], [99, 1]),
    ],
)
def test_a_counter_with_its_echo(polls, records, writes):
    polls = [each and (Poll(counter=each[0], acknowledge=each[1]), each[2]) for each in polls]
    assert play(ByCounter(2**16), polls) == (records, writes)


def test_nothing_is_read_while_the_device_is_busy():
    polls = [(48, 0, 9), (49, 1, 9), (49, 0, 10), (0, 1, 10), (0, 0, 11), (2, 1, 12), (2, 0, 13)]
    records, _ = play(ByCounter(2**16), [(Poll(counter=count, busy=busy), value) for count, busy, value in polls])
    assert records == [10, 11, "1 part was missed", 13]


@pytest.mark.parametrize(
    ("polls", "records", "writes"),
    [
        ([(1, 0, 10), (1, 1, 10), (0, 1, 10), (0, 0, 10), (1, 0, 10)], [10, 10], [1, 0, 1]),
        ([(1, 0, 10), OUTAGE, (1, 0, 10)], [10], [1, 1]),
        ([(1, 0, 10), OUTAGE, (1, 0, 11)], [10, 11], [1, 1]),
        ([(1, 0, TORN), (0, 0, 10)], ["torn"], []),
    ],
)
def test_ready_and_acknowledge(polls, records, writes):
    polls = [each and (Poll(ready=each[0], acknowledge=each[1]), each[2]) for each in polls]
    assert play(ByReady(0), polls) == (records, writes)


@pytest.mark.parametrize(
    ("kind", "offer", "then", "faults"),
    [
        (ByCounter, Poll(counter=8), Poll(counter=8), [""]),
        (ByCounter, Poll(counter=8), Poll(counter=9), [ABANDONED, ""]),
        (ByCounter, Poll(counter=8), Poll(counter=0), [ABANDONED, DOUBTFUL_DROP]),
        (ByCounter, Poll(counter=8, busy=0), Poll(counter=8, busy=1), [ABANDONED]),
        (ByReady, Poll(8, 1, None, 0), Poll(8, 1, None, 0), [""]),
        (ByReady, Poll(8, 1, None, 0), Poll(9, 1, None, 0), [ABANDONED, ""]),
        (ByReady, Poll(8, 1, None, 0), Poll(8, 0, None, 0), [ABANDONED]),
    ],
)
def test_a_ticket_ends_in_the_first_record_after_a_restart(kind, offer, then, faults):
    before, after = kind(2**16), kind(2**16)
    before.taken, before.watching = HandoverState(PartCounter(7)), True
    assert before.polled(offer).fetch and before.needs_ticket()
    before.announced("T")
    after.taken = msgspec.json.decode(msgspec.json.encode(before.taken), type=HandoverState)
    step = after.polled(then)
    records = step.records + (after.fetched(then, Contents("d", "v")).records if step.fetch else [])
    assert [owed.fault for owed in records] == faults
    assert records[0] == RecordDue(faults[0], late=False, ticket="T") and not any(owed.ticket for owed in records[1:])


def test_the_memo_of_journal_format_1_is_read():
    kept = b'{"counter":{"last":5,"before_zero":0},"digest":"5:ab"}'
    assert msgspec.json.decode(kept, type=HandoverState) == HandoverState(PartCounter(5), digest="5:ab")
