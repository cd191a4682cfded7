"""The session on a made-up clock: pairing, repeats, restarts, missed results and time-outs."""

import contextlib
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from lineside.core.errors import DeviceError
from lineside.core.records import Curve, Outcome
from lineside.devices.open_protocol.driver import OpenProtocolSettings
from lineside.devices.open_protocol.protocol.codes import Mid
from lineside.devices.open_protocol.protocol.dialogue import TICK_S
from lineside.devices.open_protocol.protocol.framing import Message
from lineside.devices.open_protocol.protocol.holding import MAX_HELD
from lineside.devices.open_protocol.protocol.session import Session
from tests.support import controller_messages as sim

WHOLE = ("result", "angle", "torque")


def made(id, second=None, station=1, **fields):
    """The peak torque tells whose curve it is."""
    second = id if second is None else second
    curve = Curve(part=f"P{id}", angle_deg=np.arange(20.0), torque_nm=np.linspace(0, 10 + id % 7, 20))
    time = f"2027-01-02:{second // 3600 % 24:02}:{second // 60 % 60:02}:{second % 60:02}"
    return sim.StoredTightening(id, time, replace(curve, **fields), station)


class Bench:
    """Stands for the source, the journal and a controller's answers."""

    def __init__(self, history=(), refuse=None, **options):
        self.options = OpenProtocolSettings(kind="open-protocol", host="127.0.0.1", **options)
        self.history, self.refuse, self.silent, self.exact = list(history), refuse or {}, set(), False
        self.now_s, self.records, self.memo, self.asked, self.acks, self.counts = 100.0, [], {}, [], [], set()
        self.events = []
        self.restart()

    def restart(self):
        self.session = Session(self.options, False)
        self.session.restore(self.memo, [each.key for each in self.records[-256:] if each.key], self.now_s)
        self.reconnect()

    def reconnect(self):
        self.session.disconnected(self.now_s)
        self.session.connected(self.now_s)
        self.settle()

    def settle(self):
        out = self.session.out
        while True:
            self.events += out.events
            self.records += [event for event in out.events if isinstance(event, Curve)]
            self.memo = {key: value for key, value in (self.memo | out.memo).items() if value is not None}
            self.acks += out.acks
            self.counts |= {what for what, _, _ in out.counts}
            out.events, out.memo, out.acks, out.counts, out.heard = [], {}, [], [], []
            if not out.requests:
                return
            self.asked.append(request := out.requests.pop(0))
            if request.mid not in self.silent:
                self.session.received(b"".join(map(sim.on_the_wire, self.answers(request))), self.now_s)

    def answers(self, request):
        yield self.answer(request)

    def answer(self, request):
        code = self.refuse.get(request.mid) or self.refuse.get((request.mid, request.revision))
        if request.mid == Mid.ASK_OLD_RESULT and not code:
            id = int(request.data)
            older = [each for each in self.history if not id or each.id == id or (each.id < id and not self.exact)]
            if older:
                return sim.result(older[-1], request.revision, Mid.OLD_RESULT)
            code = 15
        if code:
            return Message(Mid.REFUSED, data=b"%04d%02d" % (request.mid, code))
        special = {Mid.START: sim.started(request.revision), Mid.KEEP_ALIVE: request}
        return special.get(request.mid, Message(Mid.ACCEPTED, data=b"%04d" % request.mid))

    def send(self, tightening, names=WHOLE, offset=0):
        if (tightening.id, tightening.time) not in [(each.id, each.time) for each in self.history]:
            self.history.append(tightening)
        for name in names:
            message = sim.result(tightening, 6) if name == "result" else sim.trace(tightening, name, "big", offset)
            self.feed(sim.on_the_wire(message))

    def feed(self, data):
        self.session.received(data, self.now_s)
        self.settle()

    def wait(self, seconds=6):
        for _ in range(round(seconds / TICK_S)):
            self.now_s += TICK_S
            self.session.tick(self.now_s)
            self.settle()

    @property
    def trouble(self):
        return self.session.trouble(self.now_s)

    @property
    def judged(self):
        """The ids of the whole records, each of which must have its own curve."""
        whole = [record for record in self.records if not record.fault and len(record.torque_nm)]
        assert all(round(each.torque_nm.max()) == 10 + int(each.id) % 7 for each in whole)
        return [int(record.id) for record in whole]

    @property
    def faults(self):
        return [(record.id, record.fault) for record in self.records if record.fault]


@pytest.mark.parametrize("order", list(itertools.permutations(WHOLE)))
@pytest.mark.parametrize("killed_after", [1, 2, 3])
def test_any_order_with_a_kill_and_repeats(order, killed_after):
    bench = Bench()
    bench.send(made(1), order[:killed_after])
    assert len(bench.acks) == killed_after
    bench.restart()
    bench.send(made(1), order[killed_after - 1 :])
    assert bench.judged == [1]
    bench.send(made(1), order)
    bench.wait()
    assert len(bench.records) == 1 and len(bench.acks) == 7 and bench.memo.keys() == {"backlog", "curve-ids"}


@given(st.permutations([(id, name) for id in (1, 2, 3) for name in WHOLE] * 2), st.sets(st.integers(0, 17)))
def test_interleaved_and_repeated_messages_give_each_part_once(messages, kills):
    bench = Bench(refuse={Mid.ASK_OLD_RESULT: 99})
    for n, (id, name) in enumerate(messages):
        bench.send(made(id, second=0), [name])
        if n in kills:
            bench.restart()
    bench.wait()
    assert sorted(bench.judged) == [1, 2, 3]
    assert not [id for id, _ in bench.faults if id]


@given(st.lists(st.binary(max_size=40) | st.tuples(st.sampled_from(list(Mid)), st.binary(max_size=40)), max_size=10))
def test_any_bytes_give_no_good_record_and_leave_the_session_usable(noise):
    bench = Bench()
    with contextlib.suppress(DeviceError):
        for each in noise:
            bench.feed(each if isinstance(each, bytes) else sim.on_the_wire(Message(each[0], 1, each[1])))
        bench.wait()
    bench.reconnect()
    bench.send(made(1))
    assert [record.id for record in bench.records if not record.fault] == ["1"]


def test_a_missing_curve_drops_green_first_and_is_then_a_fault():
    bench = Bench()
    bench.send(made(1), ["result"])
    bench.wait(2)
    assert "overdue" in bench.trouble and not bench.records
    bench.send(made(1), ["angle", "torque"])
    assert bench.judged == [1] and not bench.trouble
    bench.send(made(2), ["result"])
    bench.send(made(3), ["result", "torque"])
    bench.send(made(4), ["angle", "torque"])
    bench.wait(5)
    assert bench.faults == [
        ("2", "its curve never came"),
        ("3", "its curve never came whole: the angle trace is missing"),
        ("4", "its result never came"),
    ]
    bench.send(made(2), ["angle", "torque"])
    bench.send(made(4), ["result"])
    bench.wait()
    assert len(bench.records) == 4 and {"late_traces", "late_results"} <= bench.counts and not bench.trouble


def test_a_late_nok_is_not_dropped():
    bench = Bench()
    bench.send(made(1), ["angle", "torque"])
    bench.wait()
    bench.send(made(1, controller=Outcome.NOK), ["result"])
    bench.wait()
    assert bench.records[-1].controller == Outcome.NOK


def test_an_id_that_is_given_again_gets_no_old_curve():
    bench = Bench(refuse={Mid.ASK_OLD_RESULT: 99})
    bench.send(made(1), ["angle", "torque"])
    bench.reconnect()
    bench.send(made(1, second=600), ["result"])
    bench.wait()
    assert not bench.judged
    bench.send(made(1, second=1200))
    assert bench.judged == [1]


def test_traces_stamped_apart_from_their_result_are_known_as_repeats():
    bench = Bench()
    bench.send(made(1, second=9), ["result"])
    bench.send(made(1, second=5), ["angle", "torque"])
    bench.history.pop()
    bench.restart()
    bench.send(made(1, second=5), ["torque"])
    bench.wait()
    assert bench.judged == [1] and not bench.faults


@pytest.mark.parametrize(("offset", "options"), [(5000, {}), (1, {"pair_by": "time"})])
def test_traces_that_are_numbered_apart(offset, options):
    bench = Bench(**options)
    bench.send(made(1), offset=offset)
    bench.wait(1)
    bench.send(made(2), ["result"])
    bench.send(made(3), offset=offset)
    bench.send(made(3), offset=offset)
    bench.wait()
    assert bench.judged == [1, 3]
    assert bench.faults == [("2", "its curve never came")]


@pytest.mark.parametrize("other", [made(7001, second=9), made(7002, second=1)])
def test_another_time_or_another_torque_is_not_paired(other):
    bench = Bench()
    bench.send(made(1), ["result"])
    bench.send(other, ["angle", "torque"])
    bench.wait()
    assert len(bench.faults) == 2


def test_results_may_run_far_ahead_of_their_traces():
    bench = Bench()
    for id in range(1, 21):
        bench.send(made(id), ["result"])
    for id in range(1, 21):
        bench.wait(1)
        bench.send(made(id), ["angle", "torque"])
    assert bench.judged == list(range(1, 21))


def test_a_slow_line_is_waited_for_but_its_keep_alives_hold_nothing():
    bench = Bench()
    bench.silent = {Mid.KEEP_ALIVE}
    bench.send(made(1), ["result", "angle"])
    wire = sim.on_the_wire(sim.trace(made(1), "torque"))
    for at in range(0, len(wire), 10):
        bench.wait(0.5 * (at > 30))
        assert not bench.trouble
        bench.feed(wire[at : at + 10])
    assert bench.judged == [1] and bench.now_s > 105
    bench.send(made(2), ["result"])
    for _ in range(10):
        for byte in sim.on_the_wire(Message(Mid.KEEP_ALIVE)):
            bench.feed(bytes([byte]))
        bench.wait(0.5)
    assert bench.faults == [("2", "its curve never came")]


def test_a_flood_is_recorded_in_bounded_memory():
    bench = Bench()
    bench.feed(b"".join(sim.on_the_wire(sim.result(made(id), 1)) for id in range(1, MAX_HELD + 101)))
    assert len(bench.faults) == 100 and len(bench.memo) == 2 * MAX_HELD + 1


def test_what_is_no_tightening():
    bench = Bench()
    bench.send(made(1, operation="batch increment"), ["result"])
    bench.send(made(2, operation="loosening"), ["result"])
    bench.send(made(3), ["angle", "torque", "result"])
    assert [record.operation for record in bench.records] == ["batch increment", "loosening", "tightening"]
    assert not bench.faults
    bench = Bench(judge_loosenings=True)
    bench.send(made(1, operation="loosening"))
    assert bench.records[0].operation == "tightening"


def test_a_controller_without_curves():
    bench = Bench(traces=False)
    bench.send(made(1), ["result"])
    (record,) = bench.records
    assert (record.fault, len(record.torque_nm), record.number("peak_torque_nm")) == ("", 0, 11)
    assert Mid.SUBSCRIBE not in [request.mid for request in bench.asked] and not bench.trouble


def test_an_unreadable_result_is_acknowledged_and_recorded():
    bench = Bench()
    bench.feed(sim.on_the_wire(Message(Mid.RESULT, 1, b"?" * 211)))
    assert "cannot be read" in bench.records[0].fault and bench.acks == [Message(Mid.RESULT_ACK)]


def fetched(bench):
    return [int(id) for id, fault in bench.faults if "fetched later" in fault]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("outage", [Bench.restart, Bench.reconnect])
def test_missed_results_are_fetched_once_and_only_our_own(outage, exact):
    bench = Bench(history=[made(3), made(5)])
    bench.exact = exact
    bench.send(made(10))
    bench.history += [made(14), made(20, station=2), made(26)]
    outage(bench)
    outage(bench)
    bench.wait()
    outage(bench)
    bench.wait()
    assert bench.judged == [10] and fetched(bench) == [14, 26] and len(bench.records) == 3


def test_the_source_is_down_until_it_knows_what_it_missed():
    bench = Bench()
    bench.send(made(1))
    bench.history += [made(2)]
    bench.silent = {Mid.ASK_OLD_RESULT}
    bench.reconnect()
    assert bench.trouble and not fetched(bench)
    bench.silent = set()
    bench.reconnect()
    assert "missed" in bench.trouble and not fetched(bench)
    bench.wait()
    assert not bench.trouble and fetched(bench) == [2]


def test_a_kill_before_the_walk_is_over_loses_nothing():
    bench = Bench()
    bench.send(made(1))
    bench.history += [made(2)]
    bench.silent = {Mid.ASK_OLD_RESULT}
    bench.reconnect()
    for id in range(3, 300):  # more than the journal's recent keys
        bench.send(made(id))
    bench.silent = set()
    bench.restart()
    bench.wait()
    assert bench.judged == [1, *range(3, 300)] and fetched(bench) == [2]


@pytest.mark.parametrize("second", [0, 500, 9000])
def test_missed_results_of_a_controller_that_restarted(second):
    bench = Bench()
    bench.send(made(500))
    bench.history = [made(1, second), made(2, second)]
    bench.reconnect()
    bench.wait()
    assert fetched(bench) == [1, 2]


def test_what_cannot_be_fetched_is_told():
    bench = Bench(fetch_missed=2)
    bench.send(made(1))
    bench.history += [made(id) for id in range(2, 7)]
    bench.reconnect()
    bench.wait()
    assert fetched(bench) == [5, 6] and "more than 2 results were missed" in bench.faults[0][1]

    bench = Bench(refuse={Mid.ASK_OLD_RESULT: 99})
    bench.send(made(1))
    bench.restart()
    bench.send(made(2))
    bench.restart()
    bench.send(made(6))
    assert bench.faults == [("", "up to 3 results between 2 and 6 were missed, and cannot be fetched")]


def test_a_result_that_garbage_hid_is_fetched():
    bench = Bench(traces=False)
    bench.history += [made(1)]
    bench.feed(b"\xff" * 50)
    assert "garbage" in bench.trouble
    bench.wait()
    assert fetched(bench) == [1] and not bench.trouble


def test_keep_alives_come_no_faster_than_any_controller_likes_and_in_time():
    bench, sent_s = Bench(), [100.0]
    for id in range(1, 120):
        before = len(bench.asked)
        bench.send(made(id), WHOLE if id < 40 else ())
        bench.wait(TICK_S)
        sent_s += [bench.now_s for request in bench.asked[before:] if request.mid == Mid.KEEP_ALIVE]
    assert len(sent_s) > 5 and all(5 <= gap_s <= 10 for gap_s in np.diff(sent_s))


@pytest.mark.parametrize(
    ("options", "down_s", "closed_s"), [({}, 17, 22), ({"keep_alive_s": 1, "timeout_s": 1.5}, 2.5, 2.5)]
)
def test_a_slow_answer_is_waited_for_and_a_hung_controller_is_found(options, down_s, closed_s):
    bench = Bench(**options)
    bench.silent, down_after_s = {Mid.KEEP_ALIVE}, None
    with pytest.raises(DeviceError, match="does not answer"):
        for _ in range(100):
            bench.wait(TICK_S)
            down_after_s = down_after_s or (bench.trouble and bench.now_s - 100)
    assert (down_after_s or closed_s, bench.now_s - 100) == (down_s, closed_s)


def test_a_busy_controller_is_asked_again_in_the_same_revision():
    bench = Bench()
    bench.refuse = {Mid.START: 96}
    for _ in range(30):
        bench.now_s += 0.5
        with pytest.raises(DeviceError, match="code 96, a client is already connected"):
            bench.reconnect()
    bench.refuse = {}
    bench.reconnect()
    assert not bench.trouble and {each.revision for each in bench.asked if each.mid == Mid.START} == {6}


def test_refused_curves_are_asked_for_now_and_then():
    bench = Bench(refuse={Mid.SUBSCRIBE: 99, Mid.SUBSCRIBE_FRAMES: 99})
    bench.wait(20)
    subscription = Message(Mid.SUBSCRIBE, 1, b"0900" + b"001" + b"38" + b"0" * 30 + b"02001002")
    assert [each for each in bench.asked if each.mid == Mid.SUBSCRIBE] == [subscription]
    bench.refuse = {}
    bench.wait(20)
    assert not bench.trouble


def test_pinned_revisions():
    bench = Bench(start_revision=2, result_revision=3)
    assert bench.asked[:2] == [Message(Mid.START, 2), Message(Mid.SUBSCRIBE_RESULTS, 3)]
