"""The simulated controller's side of one connection: it answers requests, and keeps track of acknowledgements."""

import asyncio
import re
from collections.abc import Callable, Sequence

from lineside.simulators.console import Say
from lineside.simulators.open_protocol import codes, desoutter, messages, operations
from lineside.simulators.open_protocol.behaviour import Behaviour
from lineside.simulators.open_protocol.framing import RequestReader, Telegram, on_the_wire
from lineside.simulators.open_protocol.makes import MAKES, Make
from lineside.simulators.open_protocol.messages import StoredTightening

_CURVES_WANTED_S = 2.0  # how long a client has to subscribe to curves, after results
_SILENCE_AWAITED_S = 6.0  # and longer still where it may first wait in vain: for a stored result, or for an answer
_LOCKING = (codes.DISABLE_TOOL, codes.ENABLE_TOOL, codes.SET_INPUT, codes.RESET_INPUT)
_ACKNOWLEDGES = {
    codes.RESULT_ACK: (codes.RESULT,),
    codes.OPERATION_ACK: (codes.OPERATION, codes.OPERATION_OBJECT),
    codes.FRAME_ACK: (codes.CURVE_FRAME,),
}

# The data of MID 0008 and 0009 (specification, 5.2.7), and their extra data for traces (5.27.1).
_SUBSCRIPTION = re.compile(rb"(?P<mid>\d{4})(?P<revision>\d{3})(?P<extra_bytes>\d\d)(?P<extra>.*)")
_TRACE_TYPES = re.compile(rb"(?P<count>\d\d)(?P<types>(?:\d{3})+)")
_NEW_DATA_ONLY = b"0"
_MODE_TIME_AND_INDEX_BYTES = 30  # they come before the types in a subscription


class RequestRefused(Exception):
    """The controller answers the request with MID 0004 and this code."""

    def __init__(self, code: int) -> None:
        self.code = code


class Client:
    """One connected client. It is `ready` once it has subscribed to all that it is going to."""

    def __init__(
        self,
        behaviour: Behaviour,
        history: Sequence[StoredTightening],
        *,
        write: Callable[[bytes], object],
        hang_up: Callable[[], object],
        may_start: Callable[[], bool],
        on_ready: Callable[[], object],
        lock: Callable[[bool], object],
        say: Say,
        serial: bool,
    ) -> None:
        self.started = False
        self.ready = False
        self.result_revision = 0  # 0 until it subscribes
        self.traces: set[str] = set()  # the kinds that it has subscribed to
        self.frame_revision = 0  # of Desoutter's curves
        self.hang_up = hang_up
        self._lock = lock
        self._behaviour = behaviour
        self._history = history
        self._write = write
        self._may_start = may_start
        self._on_ready = on_ready
        self._say = say
        self._serial = serial
        self._requests = RequestReader(serial)
        self._awaited_acks: list[tuple[int, asyncio.Future[bool]]] = []  # by the MID that was sent, oldest first
        self._handlers = {
            codes.START: self._start,
            codes.STOP: self._stop,
            codes.KEEP_ALIVE: self.send,
            codes.SUBSCRIBE_RESULTS: self._subscribe_results,
            codes.UNSUBSCRIBE_RESULTS: self._unsubscribe_results,
            codes.SUBSCRIBE: self._subscribe,
            codes.UNSUBSCRIBE: self._unsubscribe,
            codes.SUBSCRIBE_FRAMES: self._subscribe_frames,
            codes.UNSUBSCRIBE_FRAMES: self._unsubscribe_frames,
            **dict.fromkeys(_LOCKING, self._lock_or_release),
            codes.ASK_OLD_RESULT: self._send_old_result,
        }

    @property
    def make(self) -> Make:
        return MAKES[self._behaviour.make]

    def telegrams(self, tightening: StoredTightening, name: str) -> list[Telegram]:
        """Return what this client gets as a tightening's "result", "angle" or "torque"."""
        behaviour = self._behaviour
        if name == "result" and codes.OPERATION in self.make.subscribable:
            return operations.result([tightening], mt_focus=behaviour.make == "mt-focus")
        if name == "result":
            return [messages.result(tightening, self.result_revision)]
        if self.frame_revision:  # the frames hold both
            return desoutter.frames(tightening, self.frame_revision) if name == "torque" else []
        if name not in self.traces:
            return []
        if behaviour.make == "mt-focus":
            trace = operations.mt_focus_trace(tightening, name, behaviour.mt_focus_unit, behaviour.trace_id_offset)
            return [trace, operations.plot_limits(tightening)] if name == "torque" else [trace]
        return [messages.trace(tightening, name, behaviour.byte_order, behaviour.trace_id_offset)]

    def end(self) -> None:
        """End the session. What is unacknowledged stays so."""
        self.started = self.ready = False
        self.result_revision = self.frame_revision = 0
        self.traces.clear()
        for _, ack in self._awaited_acks:
            if not ack.done():
                ack.set_result(False)
        self._awaited_acks.clear()

    def write(self, data: bytes) -> None:
        """Send these bytes as they are."""
        if self._behaviour.silent or not data:
            return
        size = self._behaviour.chunk or len(data)
        for start in range(0, len(data), size):
            self._write(data[start : start + size])

    def send(self, telegram: Telegram) -> None:
        self.write(on_the_wire(telegram, self._serial))

    def send_half(self, telegram: Telegram) -> None:
        whole = on_the_wire(telegram, self._serial)
        self.write(whole[: len(whole) // 2])

    def deliver(self, telegram: Telegram) -> asyncio.Future[bool]:
        """Send a result or a trace. The future becomes true when it is acknowledged, or false if the session ends."""
        ack = asyncio.get_running_loop().create_future()
        self._awaited_acks.append((telegram.mid, ack))
        self.send(telegram)
        return ack

    def received(self, data: bytes) -> None:
        """Take bytes from the client, and answer the requests in them."""
        for request in self._requests.feed(data):
            if self._behaviour.late_s:
                asyncio.get_running_loop().call_later(self._behaviour.late_s, self._take, request)
            elif not self._behaviour.silent:
                self._take(request)

    def _take(self, request: Telegram) -> None:
        if request.mid in _ACKNOWLEDGES:
            self._acknowledged(_ACKNOWLEDGES[request.mid])
        elif request.mid == codes.ACCEPTED:
            if request.data.isdigit():
                self._acknowledged((int(request.data),))
        else:
            if request.mid not in (codes.KEEP_ALIVE, codes.ASK_OLD_RESULT):  # these would flood the output
                self._say(heard=f"{request.mid:04}", revision=request.revision)
            if self.started or request.mid == codes.START:  # nothing else is answered before the start
                self._answer(request)

    def _answer(self, request: Telegram) -> None:
        had_results, is_known = bool(self.result_revision), request.mid in self.make.mids
        try:
            if is_known:
                self._handlers[request.mid](request)
            elif not self._behaviour.ignores_unknown:
                raise RequestRefused(codes.UNKNOWN_MID)
        except RequestRefused as refusal:
            self.send(messages.refused(request.mid, refusal.code))
            if self._behaviour.hang_up and refusal.code != codes.NO_SUCH_TIGHTENING:
                self.hang_up()
        # Whatever follows the subscription to results shows whether the client wants curves too.
        if not had_results:
            no_stored_result = request.mid == codes.SUBSCRIBE and not self._history and self._behaviour.make == "flex"
            may_wait_in_vain = no_stored_result or self._behaviour.ignores_unknown
            if self.result_revision:
                wanted_s = _CURVES_WANTED_S + (_SILENCE_AWAITED_S if may_wait_in_vain else 0)
                asyncio.get_running_loop().call_later(wanted_s, self._become_ready)
        elif is_known and request.mid not in _LOCKING and not self._may_ask_for_curves_again(request):
            self._become_ready()

    def _may_ask_for_curves_again(self, request: Telegram) -> bool:
        """Return whether the client has just been refused Desoutter's curves in one revision, and may try another."""
        return request.mid == codes.SUBSCRIBE_FRAMES and not self.frame_revision

    def _become_ready(self) -> None:
        if self.result_revision and not self.ready:
            self.ready = True
            self._say(subscribed="results and curves" if self.traces or self.frame_revision else "results")
            self._on_ready()

    def _acknowledged(self, mids: Sequence[int]) -> None:
        """Take an acknowledgement. It names no tightening, so it is for the oldest message of its kind."""
        for place, (sent_mid, ack) in enumerate(self._awaited_acks):
            if sent_mid in mids:
                del self._awaited_acks[place]
                if not ack.done():
                    ack.set_result(True)
                return

    def _check(self, request: Telegram, revisions: Sequence[int], refusal_code: int = 0) -> None:
        """Refuse the request if the controller is set to, or does not take its revision."""
        if refusal_code:
            raise RequestRefused(refusal_code)
        if request.revision not in revisions:
            raise RequestRefused(self._behaviour.revision_code)

    def _start(self, request: Telegram) -> None:
        if self.started or not self._may_start():
            raise RequestRefused(codes.CLIENT_ALREADY_CONNECTED)
        self._check(request, [n for n in self._behaviour.start_revisions if n in self.make.start_revisions])
        self.started = True
        self.send(messages.started(request.revision))

    def _stop(self, request: Telegram) -> None:
        self.send(messages.accepted(request.mid))
        self.end()

    def _subscribe_results(self, request: Telegram) -> None:
        self._check(request, self._behaviour.result_revisions, self._behaviour.refuse_results)
        if self.result_revision:
            raise RequestRefused(codes.RESULTS_ALREADY_SUBSCRIBED)
        self.result_revision = request.revision
        self.send(messages.accepted(request.mid))

    def _unsubscribe_results(self, request: Telegram) -> None:
        if not self.result_revision:
            raise RequestRefused(codes.RESULTS_NOT_SUBSCRIBED)
        self.result_revision = 0
        self.ready = False
        self.send(messages.accepted(request.mid))

    def _subscribe(self, request: Telegram) -> None:
        if not self.make.subscribable:
            self.send(messages.accepted(request.mid))
            return
        wants_results = request.data.startswith(b"%04d" % codes.OPERATION) and codes.OPERATION in self.make.subscribable
        self._check(request, (1,), self._behaviour.refuse_results if wants_results else self._behaviour.refuse_traces)
        mid, extra = _subscription(request, self.make.subscribable)
        if not extra.startswith(_NEW_DATA_ONLY):  # the other modes replay what is stored
            raise RequestRefused(codes.CANNOT_BE_SUBSCRIBED)
        if wants_results:
            self._subscribe_operations(extra[_MODE_TIME_AND_INDEX_BYTES:])
        else:
            self.traces |= _trace_kinds(extra[_MODE_TIME_AND_INDEX_BYTES:])
            self._accept_subscription(mid)

    def _subscribe_operations(self, send_objects: bytes) -> None:
        if send_objects != b"1":  # an operation without its bolts is not played
            raise RequestRefused(codes.BAD_DATA)
        if self.result_revision:
            raise RequestRefused(codes.ALREADY_SUBSCRIBED)
        self.result_revision = 1
        self._accept_subscription(codes.OPERATION)
        if self._history:
            for telegram in self.telegrams(self._history[-1], "result"):
                self.deliver(telegram)
        elif self._behaviour.make == "mt-focus":
            self.send(messages.refused(codes.SUBSCRIBE, codes.COMMAND_FAILED))  # its manual gives no code

    def _accept_subscription(self, mid: int) -> None:
        self.send(messages.accepted(codes.SUBSCRIBE if self._behaviour.make == "mt-focus" else mid))

    def _unsubscribe(self, request: Telegram) -> None:
        mid, extra = _subscription(request, self.make.subscribable)
        kinds = _trace_kinds(extra) if mid == codes.TRACE else set()
        if not (self.traces & kinds if mid == codes.TRACE else self.result_revision):
            raise RequestRefused(codes.NOT_SUBSCRIBED)
        self.traces -= kinds
        if mid == codes.OPERATION:
            self.result_revision, self.ready = 0, False
        self._accept_subscription(mid)

    def _subscribe_frames(self, request: Telegram) -> None:
        self._check(request, self._behaviour.frame_revisions, self._behaviour.refuse_traces)
        if self.frame_revision:
            raise RequestRefused(codes.ALREADY_SUBSCRIBED)
        self.frame_revision = request.revision
        self.send(messages.accepted(request.mid))

    def _unsubscribe_frames(self, request: Telegram) -> None:
        if not self.frame_revision:
            raise RequestRefused(codes.NOT_SUBSCRIBED)
        self.frame_revision = 0
        self.send(messages.accepted(request.mid))

    def _lock_or_release(self, request: Telegram) -> None:
        self._check(request, (1,), self._behaviour.refuse_lock)
        is_input = request.mid in (codes.SET_INPUT, codes.RESET_INPUT)
        if request.data != (codes.MT_FOCUS_DISABLE_TOOL if is_input else b""):
            raise RequestRefused(codes.BAD_DATA)
        self._lock(request.mid in (codes.DISABLE_TOOL, codes.SET_INPUT))
        self.send(messages.accepted(request.mid))

    def _send_old_result(self, request: Telegram) -> None:
        """Send the newest result at or below the id that is asked for. Zero asks for the newest of all."""
        self._check(request, self._behaviour.history_revisions, self._behaviour.refuse_history)
        if not re.fullmatch(rb"\d{10}", request.data):
            raise RequestRefused(codes.BAD_DATA)
        wanted_id = int(request.data)
        for stored in reversed(self._history):
            if wanted_id in (0, stored.id) or (stored.id < wanted_id and not self._behaviour.exact_ids):
                self.send(messages.result(stored, request.revision, codes.OLD_RESULT))
                return
        raise RequestRefused(codes.NO_SUCH_TIGHTENING)


def _subscription(request: Telegram, subscribable: Sequence[int]) -> tuple[int, bytes]:
    """Return the MID that a MID 0008 or 0009 is about, which must be in revision 1, and the extra data."""
    found = _SUBSCRIPTION.fullmatch(request.data)
    if not found or int(found["extra_bytes"]) != len(found["extra"]):
        raise RequestRefused(codes.BAD_DATA)
    if int(found["mid"]) not in subscribable:
        raise RequestRefused(codes.SUBSCRIBED_MID_NOT_SUPPORTED)
    if int(found["revision"]) != 1:
        raise RequestRefused(codes.SUBSCRIBED_REVISION_NOT_SUPPORTED)
    return int(found["mid"]), found["extra"]


def _trace_kinds(listed: bytes) -> set[str]:
    """Return the kinds in a list of trace types: their number, and then three digits for each."""
    found = _TRACE_TYPES.fullmatch(listed)
    types = [int(digits) for digits in re.findall(rb"\d{3}", found["types"])] if found else []
    if not found or int(found["count"]) != len(types):
        raise RequestRefused(codes.BAD_DATA)
    return {kind for kind, code in codes.TRACE_TYPES.items() if code in types or codes.ALL_TRACE_TYPES in types}
