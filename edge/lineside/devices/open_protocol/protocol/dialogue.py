"""Our side of the conversation: one request at a time, until the controller gives results and curves, and keep-alives.

Which messages a controller speaks is found by asking: MID 0061 or else 1201 for results, and MID 0900 or else
Desoutter's 7410 for curves.
"""

import math

from lineside.core.errors import DeviceError
from lineside.devices.open_protocol.protocol import asking, codes
from lineside.devices.open_protocol.protocol.asking import Ask, Choice
from lineside.devices.open_protocol.protocol.codes import Mid
from lineside.devices.open_protocol.protocol.framing import Message
from lineside.devices.open_protocol.protocol.options import Options
from lineside.devices.open_protocol.protocol.outbox import Outbox
from lineside.devices.open_protocol.protocol.tool_lock import ToolLock

CONNECTING = "connecting"
TICK_S = 0.5
NO_CURVES_ADVICE = "`traces = false` judges results alone"
# Unless `timeout_s` is set. A busy controller may take up to 15 s over a keep-alive, but green cannot wait that long.
_ANSWER_S, _SILENT_S, _KEEP_ALIVE_ANSWER_S = 5.0, 10.0, 15.0
_STORED_RESULT_S = 2.0  # it comes straight after the subscription to MID 1201, if there is one
_PAUSE_S = 1.0  # after "busy" and the like
_STATION_ID = slice(161, 171)  # in MID 0002 revision 6


class Dialogue:
    """Chooses the next request, and takes the controller's answers."""

    def __init__(self, options: Options, out: Outbox) -> None:
        self._options, self._out = options, out
        self.start, self._history = asking.start(options.start_revision), asking.history()
        self._plain_results, self.operations = asking.results(options.result_revision), asking.operations()
        self._traces, self._frames = asking.traces(), asking.desoutter_curves()
        self.results, self.curves = Choice(self._plain_results, self.operations), Choice(self._traces, self._frames)
        self.lock = ToolLock()
        self.station: int | None = None
        self.falling_back = False  # this connection has ruled out a form, so the next need not wait
        self.doubts_curves = False  # they were granted, and do not come
        self._may_be_mt_focus = True
        self._asked: Ask | None = None
        self._asked_s = self._kept_alive_s = 0.0
        self._unanswered_since_s: float | None = None  # of a keep-alive
        self._stored_until_s: float | None = None  # while the last stored result may still come

    def connected(self, now_s: float) -> None:
        self.falling_back = False
        self._kept_alive_s = now_s
        self.start.not_before_s = -math.inf
        if all(ask.given_up for ask in self.results.asks):
            for ask in self.results.asks:
                ask.given_up, ask.not_before_s = False, -math.inf

    def disconnected(self, now_s: float) -> None:
        if self._asked and not (self.falling_back and now_s - self._asked_s < TICK_S):
            self._asked.hung_up(now_s)
        self._asked = self._unanswered_since_s = self._stored_until_s = None
        for ask in (self.start, *self.results.asks, *self.curves.asks):
            ask.granted = False
        self.lock.doubt()

    def heard(self) -> None:
        self._unanswered_since_s = None

    def trouble(self, now_s: float) -> str:
        """Return why tightenings cannot be expected to arrive whole, or "" when they can."""
        if self._unanswered_s(now_s) >= (self._options.timeout_s or _SILENT_S):
            return "the controller does not answer"
        if not self.start.granted:
            return self.start.trouble or CONNECTING
        if not self.results.granted or self.awaits_stored_result():
            return self.results.trouble() or CONNECTING
        if self._options.traces and not self.curves.granted:
            refusal = self.curves.trouble()
            return f"{refusal}, so curves are unavailable; {NO_CURVES_ADVICE}" if refusal else CONNECTING
        return ""

    def has_history(self, now_s: float) -> bool:
        """Return whether missed results can be asked for. Beside MID 1201, none would be known as one that came."""
        return self._history.not_before_s - now_s <= _PAUSE_S and not self.operations.granted

    def awaits_stored_result(self) -> bool:
        return self._stored_until_s is not None

    # Asking.

    def ask_next(self, old_id: int | None, now_s: float) -> None:
        """Send the next request, if one is due. `old_id` is a missed result to ask for."""
        if self._asked and self._asked.given_up and self._asked in self.curves.asks and self.lock.next_ask(now_s):
            self._stop_waiting(now_s)  # the lock must not wait for an answer that has never come yet
        ask = None if self._asked or self.awaits_stored_result() else self._next_ask(old_id, now_s)
        if ask:
            self._out.requests.append(ask.message(b"%010d" % (old_id or 0) if ask is self._history else b""))
            self._asked, self._asked_s = ask, now_s
            self.lock.asked(ask)

    def _next_ask(self, old_id: int | None, now_s: float) -> Ask | None:
        if not self.start.granted:
            return self.start if now_s >= self.start.not_before_s else None
        if ask := self.results.next_ask(now_s) or self.lock.next_ask(now_s):
            return ask
        if not self.results.granted:
            return None
        if self._options.traces and (ask := self.curves.next_ask(now_s) or self._other_curves(now_s)):
            return ask
        if old_id is None or now_s < self._history.not_before_s:
            return None
        if self.station is None and self._history.message().revision == 7:  # which only adds the station
            self._history.fail("", now_s)
        return self._history

    def _other_curves(self, now_s: float) -> Ask | None:
        """Return the other subscription to curves, if the one that was granted brings none."""
        untried = (ask for ask in self.curves.asks if not ask.granted and now_s >= ask.not_before_s)
        return next(untried, None) if self.doubts_curves and self.curves.granted else None

    def tick(self, now_s: float) -> None:
        """Run the time-outs, and send a keep-alive if one is due. Raises DeviceError to give the connection up."""
        if self._unanswered_s(now_s) >= (self._options.timeout_s or _KEEP_ALIVE_ANSWER_S):
            raise DeviceError("the controller does not answer")
        if self._asked and now_s - self._asked_s >= (self._options.timeout_s or _ANSWER_S):
            if self._asked in (self.start, self._plain_results):
                raise DeviceError(self._asked.unanswered())
            self._stop_waiting(now_s)
        if self._stored_until_s is not None and now_s >= self._stored_until_s:
            self._stored_until_s = None
        if self.start.granted and now_s - self._kept_alive_s >= self._options.keep_alive_s:
            self._out.requests.append(Message(Mid.KEEP_ALIVE))
            self._kept_alive_s = now_s
            if self._unanswered_since_s is None:
                self._unanswered_since_s = now_s

    def _stop_waiting(self, now_s: float) -> None:
        assert self._asked
        self._asked.give_up(self._asked.unanswered(), now_s)
        self._asked = None

    def _unanswered_s(self, now_s: float) -> float:
        return 0 if self._unanswered_since_s is None else now_s - self._unanswered_since_s

    # Answers.

    def started(self, message: Message, now_s: float) -> None:
        station = message.data[_STATION_ID].strip()
        self.station = int(station) if station.isdigit() else None
        self.accepted(Mid.START, now_s)

    def accepted(self, mid: int, now_s: float) -> None:
        """Take the controller's yes to the request with this MID."""
        if self._asked and mid in self._asked.answer_names:
            if self._asked is self.operations:
                self._stored_until_s = now_s + _STORED_RESULT_S
            self._grant(self._asked)
        elif self.results.granted:  # a slow controller's yes to curves counts even after we have stopped waiting
            for ask in self.curves.asks:
                if mid in ask.answer_names and ask.given_up:
                    self._grant(ask)

    def refused(self, mid: int, code: int, now_s: float) -> None:
        """Take the controller's no. Raises DeviceError when the connection is to be given up."""
        if mid == Mid.KEEP_ALIVE and code != codes.UNKNOWN_MID:
            raise DeviceError(f"the controller has ended the session: {codes.refusal_in_words(code)}")
        if self.awaits_stored_result() and mid != Mid.KEEP_ALIVE:  # so an MT Focus says that it has none
            self._stored_until_s = None
        ask = self._asked
        if not ask or mid not in ask.answer_names:
            return
        self._asked = None
        trouble = f"the controller refuses {ask.name}: {codes.refusal_in_words(code)}"
        is_subscription = ask in (*self.results.asks, *self.curves.asks)
        has_no_stored_result = ask is self.operations and code == codes.NO_SUCH_RESULT
        if (is_subscription and code in codes.ALREADY_SUBSCRIBED) or has_no_stored_result:
            self._grant(ask)
        elif code in codes.PASSING:
            ask.pause(trouble, now_s + _PAUSE_S)
        elif code == codes.UNKNOWN_MID and ask.mid in (Mid.LOCK_TOOL, Mid.RELEASE_TOOL) and self._is_mt_focus():
            self.lock.use_input_function()
        elif code == codes.UNKNOWN_MID and ask not in (self.start, self._plain_results):
            ask.give_up(trouble, now_s)
        else:  # not only 97: some controllers refuse a revision with a generic code
            self.falling_back = ask.fail(trouble, now_s)
        if ask.not_before_s > now_s + _PAUSE_S and (trouble := self._refusal_that_matters(ask)):
            self._out.count("refusals", trouble)
        if ask is self.start and code in codes.PASSING:
            raise DeviceError(ask.trouble)

    def _refusal_that_matters(self, ask: Ask) -> str:
        """Return the request's refusal, unless there is another way to what it asks for."""
        for choice in (self.results, self.curves):
            if ask in choice.asks:
                return choice.trouble()
        return ask.trouble

    def _is_mt_focus(self) -> bool:
        """Return whether a controller that does not know MID 0042 is an MT Focus. All others with MID 1201 know it."""
        return self.operations.granted and self._may_be_mt_focus

    def _grant(self, ask: Ask) -> None:
        ask.grant()
        self.lock.accepted(ask)
        if ask is self._asked:
            self._asked = None

    # What only a granted subscription brings, and so proves it.

    def takes_operations(self) -> bool:
        """Return whether MID 1201 and 1202 count. Beside MID 0061 they would tell of each bolt twice."""
        return not self._plain_results.granted

    def operation_came(self) -> bool:
        """Note a MID 1201, and return whether it is the last stored result and no new one."""
        is_stored = self.awaits_stored_result() or self._asked is self.operations
        self._stored_until_s = None
        self._grant(self.operations)
        self.results.prefer(self.operations)
        return is_stored

    def values_came(self, from_mt_focus: bool) -> None:
        self._may_be_mt_focus = from_mt_focus
        if from_mt_focus:
            self.lock.use_input_function()

    def curve_came(self, mid: int) -> None:
        ask = self._traces if mid == Mid.TRACE else self._frames
        if self.results.granted:
            self._grant(ask)
            self.curves.prefer(ask)
