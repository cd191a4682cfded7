"""Holds each result and curve until the other has come, in any order, or its time is up.

A result and a curve each wait by themselves, and `matching` says which belong together. A tightening is then finished,
and it is recorded when its turn has come.
"""

import math
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from lineside.core.records import LOOSENING, TIGHTENING, Curve
from lineside.devices.open_protocol.protocol.curves import operation
from lineside.devices.open_protocol.protocol.desoutter import Frame
from lineside.devices.open_protocol.protocol.framing import Message
from lineside.devices.open_protocol.protocol.held import RESULT, VALUES, Held, HeldSamples, origin_of, restore_held
from lineside.devices.open_protocol.protocol.holding import MAX_HELD, Holding
from lineside.devices.open_protocol.protocol.matching import Ids, Match, Matcher
from lineside.devices.open_protocol.protocol.operations import BoltValues, with_values
from lineside.devices.open_protocol.protocol.options import Options
from lineside.devices.open_protocol.protocol.outbox import Outbox
from lineside.devices.open_protocol.protocol.repeats import SeenMessages, result_key
from lineside.devices.open_protocol.protocol.results import Result
from lineside.devices.open_protocol.protocol.sequence import due, rank_of
from lineside.devices.open_protocol.protocol.stamps import stamps_apart_s
from lineside.devices.open_protocol.protocol.traces import Origin, Trace
from lineside.devices.open_protocol.protocol.unpaired import record_of

OVERDUE_S = 2.0  # green goes out now, though the rest may still come
_QUIET_S = 0.4  # after this long with no message, no rival for a pair is expected
_MAX_UNDECIDED_S = 1.5  # for a curve, if it never gets that quiet
_MAX_RENEWALS = 6  # time-outs' worth, so that a flapping link holds nothing for ever


class Pairing:
    def __init__(self, options: Options, seen: SeenMessages, out: Outbox) -> None:
        self._options, self._seen, self._out = options, seen, out
        self.expects_curves = True
        self.no_curves = ""  # why the controller may be giving none
        self.curves_missed = 0  # by tightenings that were OK
        self._held, self._matcher = Holding(out), Matcher(options, out)
        self._loosening: Held | None = None  # the latest, which waits for its curve only until other work comes
        self._curveless: dict[int, str] = {}  # by id, the time of each result that is done with, but had no curve
        self._progress = (-1, -math.inf)  # the order and the time of the latest complete tightening
        self._renewed_s = self._latest_message_s = self._decided_s = -math.inf

    def restore(self, memo: Mapping[str, bytes], now_s: float) -> None:
        self._matcher.restore(memo)
        restored = dict(restore_held(memo, now_s))
        self._held.restore(list(restored))
        for held, fault in restored.items():
            self._seen.add_held(held.result, held.digests())
            if fault is not None:
                self._finish(held, replace(record_of(held, self._options), fault=fault))
            elif held.result and held.samples:  # journal format 1 joined them at once, by their id
                self._held.split_off_curve(held)
        for held in self._held.results:
            self._result_waits(held)
        self._announce_lone_curves()

    def renew(self, now_s: float) -> None:
        """Start the time-outs again, since what is missing may be on its way."""
        self._renewed_s = now_s

    # What comes in.

    def add_result(self, result: Result, message: Message, now_s: float) -> bool:
        """Take a result, and return whether it is new."""
        if held := self._fetched_before(result):
            held.result = result  # it was not missed after all
        elif self._seen.has_result(result):
            self.repeated(result)
            return False
        elif result.ok and self._seen.has_lone_curve(result):  # a NOK is worth a second record
            self._out.count("late_results", f"result {result.id} came after its curve was recorded as not judged")
            self.pass_over(result)
            return True
        else:
            self._finish_loosening()
            held = self._new(now_s)
            held.result, held.rank = result, rank_of(result, held.order, self._held.everything())
            self._held.results.append(held)
        self._keep(held, RESULT, message, now_s)
        self._result_came(held, now_s)
        return True

    def add_values(self, values: BoltValues, message: Message, now_s: float) -> bool:
        """Take a bolt's values. Return False if they are news, and no result waits for them."""
        for held in self._held.results:
            result = held.result
            if result and result.awaits_values and result.id == values.id and result.bolt in (None, values.bolt):
                held.result = with_values(result, values)
                self._keep(held, VALUES, message, now_s)
                self._result_came(held, now_s)
                return True
        if self._seen.has_digest(message.digest()):
            self._out.count("repeats", f"the values of result {values.id} came again")
            return True
        return values.id in self._curveless

    def add_samples(self, piece: Trace | Frame, message: Message, now_s: float) -> None:
        """Take a trace, or a frame of a curve."""
        origin, held = origin_of(piece), self._continued_by(piece)
        begins_a_curve = isinstance(piece, Trace) or piece.number == 1
        came_before = begins_a_curve and self._seen.has_digest(message.digest())
        is_repeat = came_before and (origin.id is not None or self._is_still_coming(piece))
        if is_repeat or (not held and not self._result_waits_with(origin.id) and self._seen.format_1_has_trace(origin)):
            self._out.count("repeats", f"{_in_words(piece)} came again")
        elif not held and not begins_a_curve:  # it was sent again, or comes after one that was lost
            self._out.count("stray_frames", f"{_in_words(piece)} continues no curve")
        elif not held and self._is_too_late(origin):
            self._out.count("late_traces", f"{_in_words(piece)} came too late to be judged: raise `curve_timeout_s`")
        else:
            held = held or self._begin_curve(HeldSamples(origin, maybe_repeat=came_before), now_s)
            assert held.samples
            self._keep(held, held.samples.add(piece), message, now_s)
            self._pair_at_once(now_s)
            self._announce_lone_curves()

    def repeated(self, result: Result) -> None:
        """Count a result that has come before."""
        self._out.count("repeats", f"result {result.id} came again")
        self._drop_repeated_curves()

    def pass_over(self, result: Result) -> None:
        """Make no record of the rest of this tightening, should it come."""
        self._curveless.pop(result.id, None)
        self._curveless[result.id] = result.time
        if len(self._curveless) > MAX_HELD:
            del self._curveless[next(iter(self._curveless))]

    def _new(self, now_s: float) -> Held:
        while self._held.is_full():
            oldest = min(self._held.everything(), key=lambda held: held.rank)
            if oldest.curve is None:
                self._finish_alone(oldest)
            else:
                self._held.record(oldest)
        return self._held.new(now_s)

    def _keep(self, held: Held, name: str, message: Message, now_s: float) -> None:
        held.latest_s = self._latest_message_s = now_s
        self._held.keep(held, name, message)
        self._seen.add_held(held.result, held.digests())

    def _begin_curve(self, samples: HeldSamples, now_s: float) -> Held:
        if not samples.maybe_repeat:
            self._drop_repeated_curves()
        held = self._new(now_s)
        held.samples = samples
        if self._loosening and not self._matcher.may_own(self._loosening, held):
            self._finish_loosening()
        self._held.curves.append(held)
        return held

    def _result_came(self, held: Held, now_s: float) -> None:
        result = held.result
        assert result
        self._result_waits(held)
        if not result.awaits_values:
            self._pair_at_once(now_s)
            expected = self._options.traces and self.expects_curves and result.operation in (TIGHTENING, LOOSENING)
            if held.curve is None and not expected and not result.fetched:  # a fetched one may yet come with its curve
                self._finish_alone(held)
            self._announce_lone_curves()

    def _result_waits(self, held: Held) -> None:
        if held.result and not held.result.fetched:  # that was done at an unknown time
            self._held.announce(held)
        if not self._is_judged(held):
            self._loosening = held

    def _announce_lone_curves(self) -> None:
        """Announce the curves that cannot be the rest of a result, and so are other work."""
        for held in self._held.curves:
            is_told = bool(held.tickets) or held.is_maybe_repeat()
            if not is_told and not any(self._matcher.may_own(result, held) for result in self._held.results):
                self._held.announce(held)

    def _fetched_before(self, result: Result) -> Held | None:
        """Return the same result from the history, if that still waits."""
        if result.fetched or not self._seen.has_fetched(result):
            return None
        key = result_key(replace(result, fetched=True))
        return next((held for held in self._held.results if held.result and result_key(held.result) == key), None)

    def _continued_by(self, piece: Trace | Frame) -> Held | None:
        """Return the curve that this is a further part of."""
        waiting = {held: held.samples for held in self._held.curves if held.samples}
        if isinstance(piece, Frame):
            # One whose frames stopped coming must not take the next one's, so only a tool's newest curve counts.
            of_tool = [held for held, samples in waiting.items() if samples.origin.spindle == piece.head.origin.spindle]
            return of_tool[-1] if of_tool and waiting[of_tool[-1]].is_continued_by(piece) else None
        with_room = [held for held in waiting if waiting[held].has_room_for(piece, self._options.time_tolerance_s)]
        return min(with_room, key=lambda held: waiting[held].unlikeness(piece), default=None)

    def _is_still_coming(self, piece: Trace | Frame) -> bool:
        """Return whether this frame is one of a curve that is not whole yet."""
        waiting = (held.samples for held in self._held.curves if held.samples)
        return any(piece in samples.frames for samples in waiting if not samples.is_whole())

    def _is_too_late(self, origin: Origin) -> bool:
        """Return whether the result of this curve is done with already."""
        if origin.id not in self._curveless or self._result_waits_with(origin.id) or self._matcher.ids is Ids.USELESS:
            return False
        return (stamps_apart_s(self._curveless[origin.id], origin.time) or 0) <= self._options.time_tolerance_s

    def _result_waits_with(self, id: int | None) -> bool:
        return any(held.id == id for held in self._held.results)

    def _is_judged(self, held: Held) -> bool:
        return held.result is None or operation(held.result, self._options) == TIGHTENING

    # What time brings.

    def record_due(self) -> None:
        """Record the finished tightenings whose turn has come."""
        if self._held.finished:
            for held in due(self._held.everything(), self._options):
                self._held.record(held)

    def expire(self, now_s: float, fetching: bool = False) -> None:
        """Pair or finish what has waited long enough. While `fetching`, results may still come."""
        results, curves = self._held.ready()
        timeout_s = self._options.curve_timeout_s
        if results:
            last_chance = any(self._waited_s(held, now_s) >= timeout_s for held in (*results, *curves))
            is_quiet = now_s - self._latest_message_s >= _QUIET_S
            if last_chance or is_quiet or now_s - curves[0].latest_s >= _MAX_UNDECIDED_S:
                self._join(self._matcher.after_waiting(results, curves, last_chance), now_s)
                self._decided_s = now_s
        for held in [*self._held.results, *([] if fetching else self._held.curves)]:
            limit_s = min(timeout_s, OVERDUE_S) if held.result and held.result.fetched else timeout_s
            if self._waited_s(held, now_s) >= limit_s and self._held.is_open(held):
                self._give_up(held)
        self._announce_lone_curves()

    def trouble(self, now_s: float) -> str:
        """Return what is overdue or at odds, and so keeps the lamp from green, or ""."""
        if any(held.result and held.result.fetched for held in self._held.results):
            return "results that were missed are being recorded"
        for held in (*self._held.results, *self._held.curves):
            if self._is_judged(held) and not held.is_maybe_repeat() and self._waited_s(held, now_s) >= OVERDUE_S:
                return f"the {'curve' if held.result else 'result'} of {held.name()} is overdue"
        results, curves = self._held.ready()
        curves = [held for held in curves if not held.is_maybe_repeat()]
        ids = set() if self._matcher.ids is Ids.USELESS else {held.id for held in curves}
        left_over = bool(curves) and curves[0].latest_s < self._decided_s
        for held in filter(self._is_judged, results):
            if held.id in ids or (left_over and held.latest_s < self._decided_s):
                return f"{held.name()} has no curve yet that agrees with its result"
        return ""

    def _waited_s(self, held: Held, now_s: float) -> float:
        since_s = held.latest_s
        if held.order > self._progress[0]:  # nothing has overtaken it, so it may be in a queue that moves
            renewed_s = min(self._renewed_s, held.first_s + _MAX_RENEWALS * self._options.curve_timeout_s)
            since_s = max(since_s, renewed_s, self._progress[1])
        return now_s - since_s

    # Finishing.

    def _pair_at_once(self, now_s: float) -> None:
        results, curves = self._held.ready()
        if results:
            nothing_else = len(results) + len(curves) == len(self._held.results) + len(self._held.curves)
            self._join(self._matcher.at_once(results, curves, nothing_else), now_s)

    def _join(self, matches: Iterable[Match], now_s: float) -> None:
        for match in matches:
            self._progress = (min(match.result.order, match.curve.order), now_s)
            self._held.take_in(match.result, match.curve)
            self._finish(match.result, match.record)

    def _give_up(self, held: Held) -> None:
        """Finish what has timed out, and with it all that it cannot be told from. One less would not settle that."""
        if not held.in_doubt:
            self._finish_alone(held)
            return
        self._matcher.doubt_ids()
        for other in (*self._held.results, *self._held.curves):
            if other.in_doubt and self._held.is_open(other):
                self._finish_alone(other)

    def _finish_loosening(self) -> None:
        """Stop waiting for a loosening's curve. It need not have one, and later work would wait behind it."""
        if self._loosening and self._loosening.curve is None:
            self._finish_alone(self._loosening)
        self._loosening = None

    def _finish_alone(self, held: Held) -> None:
        """Finish a result or a curve that has found no partner that agrees."""
        if held.is_maybe_repeat():
            self._drop_repeated_curves()
            return
        result = held.result
        if result and (of_curve := self._matcher.nobody_elses(held, self._held.results, self._held.curves)):
            self._held.take_in(held, of_curve)
        record = record_of(held, self._options, self._held.curves, self.no_curves)
        if result and result.ok and record.fault and not (held.samples or result.fetched or result.awaits_values):
            self.curves_missed += 1
        self._finish(held, record)

    def _drop_repeated_curves(self) -> None:
        """Forget the curves without an id that had come before, since no new result has taken them."""
        for held in [held for held in self._held.curves if held.is_maybe_repeat()]:
            self._held.drop(held)
            self._out.count("repeats", "a curve came again")

    def _finish(self, held: Held, record: Curve) -> None:
        self._held.finish(held, record)
        if held.result is None:
            self._seen.add_key(held.key())
        elif not (held.samples and held.samples.is_whole()):
            self.pass_over(held.result)


def _in_words(piece: Trace | Frame) -> str:
    id = origin_of(piece).id
    what = f"the {piece.kind} trace" if isinstance(piece, Trace) else f"frame {piece.number}"
    return what if id is None else f"{what} of {id}"
