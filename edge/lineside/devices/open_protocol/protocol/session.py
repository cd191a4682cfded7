"""One controller, over as many connections as it takes."""

import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from lineside.core.errors import DeviceError
from lineside.core.records import Curve, Outcome
from lineside.devices.open_protocol.protocol import codes
from lineside.devices.open_protocol.protocol.backlog import Backlog
from lineside.devices.open_protocol.protocol.codes import Mid
from lineside.devices.open_protocol.protocol.desoutter import parse_frame
from lineside.devices.open_protocol.protocol.dialogue import CONNECTING, NO_CURVES_ADVICE, Dialogue
from lineside.devices.open_protocol.protocol.framing import Framer, Garbage, Message
from lineside.devices.open_protocol.protocol.operations import parse_operation, parse_values
from lineside.devices.open_protocol.protocol.options import Options
from lineside.devices.open_protocol.protocol.outbox import Outbox
from lineside.devices.open_protocol.protocol.pairing import Pairing
from lineside.devices.open_protocol.protocol.repeats import SeenMessages, lone_curve_key
from lineside.devices.open_protocol.protocol.results import Result, parse_result
from lineside.devices.open_protocol.protocol.traces import Origin, Trace, parse_trace

_ACKS: dict[int, Message] = {
    Mid.RESULT: Message(Mid.RESULT_ACK),
    Mid.OPERATION: Message(Mid.OPERATION_ACK),
    Mid.BOLT_VALUES: Message(Mid.OPERATION_ACK),
    Mid.TRACE: Message(Mid.ACCEPTED, data=b"0900"),
    Mid.PLOT_LIMITS: Message(Mid.ACCEPTED, data=b"0901"),
    Mid.FRAME: Message(Mid.FRAME_ACK),
}
_REFUSAL = re.compile(rb"(\d{4})(\d{2,3})")  # the MID and the code
_NO_CURVES = "the controller gives none"
_NONE_YET = f"the controller has not sent one yet; if it has none, {NO_CURVES_ADVICE}"
_NEVER_A_CURVE = f"the controller took the subscription to curves, but has sent none; {NO_CURVES_ADVICE}"
_MISSED_BEFORE_DOWN = 2  # curves, if none has ever come: the first may only have been lost
_GARBLED_S = 1.0  # how long garbage keeps green off


class Session:
    """Turns a controller's bytes into records, and says in `out` what to send it.

    Call `tick` every TICK_S, and empty `out` after each call. DeviceError means: hang up and connect again.
    """

    def __init__(self, options: Options, serial: bool) -> None:
        self.out = Outbox()
        self._options, self._serial = options, serial
        self._framer = Framer(serial)
        self._seen = SeenMessages()
        self._dialogue = Dialogue(options, self.out)
        self._pairing = Pairing(options, self._seen, self.out)
        self._backlog = Backlog(options.fetch_missed, self._knows, self.out)
        self._overdue = ""
        self._garbled_until_s = 0.0
        self._search_again = False
        self._search_began_s = 0.0
        self._has_had_a_curve = False
        self._curves_mid: int | None = None  # of the first curve on this connection

    def restore(self, memo: Mapping[str, bytes], recent_keys: Iterable[str], now_s: float) -> None:
        """Carry on from the memo, and from the keys of the source's latest records."""
        self._seen.restore(recent_keys, memo)
        self._backlog.restore(memo)
        self._pairing.restore(memo, now_s)

    @property
    def falling_back(self) -> bool:
        return self._dialogue.falling_back

    def trouble(self, now_s: float) -> str:
        """Return why the source counts as down, or "" when it is up."""
        no_curves = self._dialogue.doubts_curves and self._pairing.curves_missed >= _MISSED_BEFORE_DOWN
        standing = self._deafness(now_s) or self._dialogue.lock.trouble()
        return standing or (_NEVER_A_CURVE if no_curves else self._overdue)

    def is_heard(self, now_s: float) -> bool:
        """Return whether all that the controller sends is getting through, even if something is overdue."""
        return not self._deafness(now_s)

    def _deafness(self, now_s: float) -> str:
        """Return why something that the controller sends may be getting lost, or ""."""
        garbled = "the controller sends garbage" if now_s < self._garbled_until_s else ""
        # What was missed may be the loosening of a bolt on the part that stands there with an OK.
        catching_up = CONNECTING if self._backlog.may_find_more else ""
        return self._dialogue.trouble(now_s) or garbled or catching_up

    def lock(self, locked: bool, now_s: float, connected: bool) -> None:
        """Lock or release the tool, now and after each reconnection."""
        self._dialogue.lock.want(locked)
        if connected:
            self._dialogue.ask_next(self._backlog.wanted, now_s)

    def connected(self, now_s: float) -> None:
        self._framer, self._curves_mid = Framer(self._serial), None
        self._dialogue.connected(now_s)
        self._search(now_s)
        self._go_on(now_s)

    def disconnected(self, now_s: float) -> None:
        self._dialogue.disconnected(now_s)
        self.out.acks.clear()
        self.out.requests.clear()

    def goodbye(self) -> list[Message]:
        # A serial line has no closing: a session left by an earlier process stands until it is stopped.
        return [Message(Mid.STOP)] if self._serial or self._dialogue.start.granted else []

    def tick(self, now_s: float, connected: bool = True) -> None:
        self._pairing.expire(now_s, connected and self._is_fetching())
        self._overdue = self._pairing.trouble(now_s)
        self._record_due(now_s)
        if connected:
            self._dialogue.tick(now_s)
            if self._search_again and self._backlog.wanted is None:
                self._search_again = False
                self._search(now_s)
            self._go_on(now_s)

    def received(self, data: bytes, now_s: float) -> None:
        events = self._framer.feed(data)
        self.out.heard.append((data, lambda: ", ".join(map(_in_words, events))))
        for event in events:
            if isinstance(event, Garbage):
                self._garbage(event, now_s)
            else:
                self._dialogue.heard()
                self._message(event, now_s)
                self._record_due(now_s)
        if self._framer.inside_message:  # a curve takes seconds on a slow serial line
            self._dialogue.heard()
            self._pairing.renew(now_s)
        if events:
            self._overdue = self._pairing.trouble(now_s)
        self._go_on(now_s)

    def _search(self, now_s: float) -> None:
        """Begin to look for results that were missed."""
        self._backlog.outage()
        self._search_began_s = now_s

    def _is_fetching(self) -> bool:
        return self._dialogue.results.granted and self._backlog.wanted is not None

    def _record_due(self, now_s: float) -> None:
        """Record what is finished. Missed results come first, unless the search for them is taking too long."""
        if not self._is_fetching() or now_s - self._search_began_s >= self._options.curve_timeout_s:
            self._pairing.record_due()

    def _go_on(self, now_s: float) -> None:
        """Do what the latest change allows: record what is finished, and send the next request."""
        dialogue = self._dialogue
        self._stop_searching_in_vain(now_s)
        if dialogue.operations.granted and not dialogue.awaits_stored_result():
            self._backlog.begin_here()
        self._record_due(now_s)
        self._expect_curves()
        # To a Rexroth KE350, the subscription to curves is one to the state of its spindles.
        dialogue.doubts_curves = self._pairing.curves_missed > 0 and not self._has_had_a_curve
        dialogue.ask_next(self._backlog.wanted, now_s)

    def _expect_curves(self) -> None:
        pairing = self._pairing
        pairing.expects_curves = not self._dialogue.curves.trouble()
        if pairing.expects_curves:
            pairing.no_curves = "" if self._has_had_a_curve else _NONE_YET
        else:
            pairing.no_curves = _NO_CURVES

    def _stop_searching_in_vain(self, now_s: float) -> None:
        if self._backlog.wanted is not None and not self._dialogue.has_history(now_s):
            self._fetched(self._backlog.no_history(), now_s)

    def _message(self, message: Message, now_s: float) -> None:
        mid = message.mid
        if mid in _ACKS:
            self.out.acks.append(_ACKS[mid])
        if mid in (Mid.TRACE, Mid.FRAME):
            self._samples(message, now_s)
        elif mid == Mid.RESULT:
            self._result(message, now_s)
        elif mid == Mid.OPERATION and self._dialogue.takes_operations():
            self._operation(message, now_s)
        elif mid == Mid.BOLT_VALUES and self._dialogue.takes_operations():
            self._values(message, now_s)
        elif mid == Mid.OLD_RESULT:
            self._old_result(message, now_s)
        elif mid == Mid.STARTED:
            self._dialogue.started(message, now_s)
            self._pairing.renew(now_s)
        elif mid == Mid.ACCEPTED and message.data[:4].isdigit():
            if (accepted := int(message.data[:4])) != Mid.ASK_OLD_RESULT:  # which only MID 0065 answers
                self._dialogue.accepted(accepted, now_s)
        elif mid == Mid.REFUSED and (refusal := _REFUSAL.match(message.data)):
            self._refused(int(refusal[1]), int(refusal[2]), now_s)
        elif mid not in (Mid.KEEP_ALIVE, Mid.PLOT_LIMITS):
            self.out.count("ignored_messages", f"the controller sent MID {mid:04}, which was not asked for")

    def _refused(self, mid: int, code: int, now_s: float) -> None:
        if mid == Mid.ASK_OLD_RESULT and code == codes.NO_SUCH_RESULT:
            self._dialogue.accepted(mid, now_s)
            self._fetched(self._backlog.no_such_result(), now_s)
        else:
            self._dialogue.refused(mid, code, now_s)

    def _knows(self, result: Result) -> bool:
        return self._seen.has_result(result) or self._format_1_has(result)

    def _format_1_has(self, result: Result) -> bool:
        """Return whether a record from before the upgrade is this result's. Its key tells only the id and the time."""
        return self._seen.format_1_has_result(result) and not self._backlog.is_namesake_of_restored(result)

    def _result(self, message: Message, now_s: float) -> None:
        try:
            result = parse_result(message)
        except DeviceError as error:
            self._unreadable_result(error)
            return
        if self._format_1_has(result):
            self._pairing.repeated(result)
        elif self._pairing.add_result(result, message, now_s):
            self._backlog.live(result)
            self._dialogue.lock.tool_has_run()

    def _operation(self, message: Message, now_s: float) -> None:
        is_stored = self._dialogue.operation_came()
        self._stop_searching_in_vain(now_s)
        try:
            results = parse_operation(message)
        except DeviceError as error:
            self._unreadable_result(error)
            return
        if is_stored:
            if not self._backlog.was_missed(results[0]):
                self.out.count("stored_results", "")
                self._pairing.pass_over(results[0])
                return
            results = [replace(result, fetched=True) for result in results]
        new = [result for result in results if self._pairing.add_result(result, message, now_s)]
        if new:
            self._backlog.live(results[0])
            self._dialogue.lock.tool_has_run()

    def _values(self, message: Message, now_s: float) -> None:
        try:
            values = parse_values(message)
        except DeviceError as error:  # its result will be recorded as having no values
            self.out.count("garbage", f"the controller sent values that cannot be read: {error}")
            return
        self._dialogue.values_came(values.is_from_mt_focus())
        if not self._pairing.add_values(values, message, now_s):
            verdict = Outcome.NOK if values.rejects() else None
            fault = "its values came without their result (MID 1201)"
            key = lone_curve_key(Origin(id=values.id), [message.digest()])
            self._seen.add_key(key)
            self.out.events.append(Curve(id=str(values.id), key=key, controller=verdict, fault=fault))

    def _unreadable_result(self, error: DeviceError) -> None:
        self.out.events.append(Curve(fault=f"the controller sent a result that cannot be read: {error}"))

    def _samples(self, message: Message, now_s: float) -> None:
        try:
            piece = parse_trace(message) if message.mid == Mid.TRACE else parse_frame(message)
        except DeviceError as error:  # its result will be recorded as having no curve
            self.out.count("garbage", f"the controller sent a part of a curve that cannot be read: {error}")
            return
        if not self._options.traces or (isinstance(piece, Trace) and not piece.kind):
            return
        if self._curves_mid is None:
            self._curves_mid, self._has_had_a_curve = message.mid, True
        if message.mid == self._curves_mid:  # a controller that gives both kinds would give each curve twice
            self._dialogue.curve_came(message.mid)
            self._expect_curves()
            self._pairing.add_samples(piece, message, now_s)

    def _old_result(self, message: Message, now_s: float) -> None:
        self._dialogue.accepted(Mid.ASK_OLD_RESULT, now_s)
        try:
            result = parse_result(message)
        except DeviceError as error:
            self.out.count("garbage", f"the controller sent an old result that cannot be read: {error}")
            self._fetched(self._backlog.no_history(), now_s)
            return
        ours = not (result.station and self._dialogue.station) or result.station == self._dialogue.station
        if not ours:
            self.out.count("other_stations", f"stored result {result.id} belongs to station {result.station}")
        self._fetched(self._backlog.answer(result, message, ours), now_s)

    def _fetched(self, found: list[tuple[Result, Message]], now_s: float) -> None:
        """Take the missed results that a search has found."""
        for result, message in found:
            if not self._knows(result):
                self._pairing.add_result(result, message, now_s)
        self._overdue = self._pairing.trouble(now_s)

    def _garbage(self, garbage: Garbage, now_s: float) -> None:
        """Count the garbage, and look in the history for a result that it may have been."""
        what = "garbage" if garbage.mid is None else f"only a part of MID {garbage.mid:04}"
        self.out.count("garbage", f"the controller sent {what}")
        self._garbled_until_s = now_s + _GARBLED_S
        self._search_again, self._backlog.unbroken = True, False  # it may have been a result
        can_be_found = self._options.fetch_missed and self._dialogue.has_history(now_s)
        if garbage.mid in (Mid.RESULT, Mid.OPERATION) and not can_be_found and not self._dialogue.curves.granted:
            self.out.events.append(Curve(fault="the controller sent only a part of a result"))


def _in_words(event: Message | Garbage) -> str:
    return "garbage" if isinstance(event, Garbage) else f"MID {event.mid:04} revision {event.revision}"
