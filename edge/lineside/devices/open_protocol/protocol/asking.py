"""What we ask of a controller, each in the forms that it may take, and how asking has gone so far."""

import math
from collections.abc import Sequence

from lineside.devices.open_protocol.protocol.codes import Mid
from lineside.devices.open_protocol.protocol.framing import Message

REST_S = 30.0  # before a request that was refused in every form is tried again
_FORGIVEN_SILENCES = 3

Form = tuple[int, bytes]  # a revision, and the data


class Ask:
    """The forms of one request, best first. Which failed is kept across connections, as some controllers hang up."""

    def __init__(
        self, mid: Mid, purpose: str, forms: Sequence[Form], subscribes_to: Mid | None = None, rest_s: float = REST_S
    ) -> None:
        self.mid, self.name = mid, f"MID {mid:04} ({purpose})"
        self.answer_names = (mid, subscribes_to)  # the answer to a MID 0008 may name either
        self.granted = False  # on this connection
        self.given_up = False  # every form has failed since it was last granted
        self.trouble = ""
        self.not_before_s = -math.inf
        self._forms, self._rest_s = forms, rest_s
        self._at = self._failures = self._silences = 0
        self._proven = False

    def message(self, data: bytes = b"") -> Message:
        revision, fixed = self._forms[self._at]
        return Message(self.mid, revision, fixed + data)

    def grant(self) -> None:
        """Note that the controller has accepted the present form."""
        self._failures = self._silences = 0
        self._proven = self.granted = True
        self.given_up, self.trouble, self.not_before_s = False, "", -math.inf

    def fail(self, trouble: str, now_s: float) -> bool:
        """Turn to the next form, and return whether one is left to try."""
        self._at, self._failures, self._proven = (self._at + 1) % len(self._forms), self._failures + 1, False
        if self._failures < len(self._forms):
            return True
        self.give_up(trouble, now_s)
        return False

    def hung_up(self, now_s: float) -> None:
        """Note that the connection ended with no answer. A form that has worked is not blamed for the first few."""
        self._silences += 1
        if self._silences > _FORGIVEN_SILENCES or not self._proven:
            self.fail(self.unanswered(), now_s)

    def give_up(self, trouble: str, now_s: float) -> None:
        """Rest for a while, and then start again from the first form."""
        self._at = self._failures = 0
        self.given_up = True
        self.pause(trouble, now_s + self._rest_s)

    def pause(self, trouble: str, until_s: float) -> None:
        self.trouble, self.not_before_s = trouble, until_s

    def unanswered(self) -> str:
        return f"the controller does not answer {self.name}"


class Choice:
    """Requests of which any one will do. The next is tried only once those before it have been given up."""

    def __init__(self, *asks: Ask) -> None:
        self.asks = asks
        self._usual = asks[0]

    @property
    def granted(self) -> bool:
        return any(ask.granted for ask in self.asks)

    def prefer(self, ask: Ask) -> None:
        """Try this one first from now on, as it has been seen to work."""
        self.asks = (ask, *(other for other in self.asks if other is not ask))

    def next_ask(self, now_s: float) -> Ask | None:
        """Return what to ask now, if none is granted and it is time."""
        if self.granted:
            return None
        for ask in self.asks:
            if now_s >= ask.not_before_s:
                return ask
            if not ask.given_up:
                break
        return None

    def trouble(self) -> str:
        """Return why none is granted, or "" if one is or that has not been found out yet."""
        if self.granted:
            return ""
        for ask in self.asks:
            if not ask.given_up:
                return ask.trouble
        return self._usual.trouble


def _subscription(mid: Mid, extra: bytes) -> Form:
    return 1, b"%04d001%02d%b" % (mid, len(extra), extra)


def _bare(*revisions: int) -> list[Form]:
    return [(revision, b"") for revision in revisions]


def start(pinned: int | None) -> Ask:
    # Revision 6 names the station. Every controller that lacks it takes 1.
    return Ask(Mid.START, "start", _bare(pinned) if pinned else _bare(6, 1, 3, 2, 5, 4))


def results(pinned: int | None) -> Ask:
    return Ask(Mid.SUBSCRIBE_RESULTS, "subscribe to results", _bare(pinned) if pinned else _bare(6, 5, 4, 3, 2, 1))


# A subscription begins with the mode, and a time and an index that "new data only" has no use for. Controllers and
# editions of the specification differ on how those are filled.
_NEW_DATA, _NEW_DATA_IN_BLANKS = b"0" * 30, b"0" + b" " * 29
_WITH_EACH_BOLT = b"1"
_ANGLE_AND_TORQUE = b"02" + b"001" + b"002"


def operations() -> Ask:
    forms = [_subscription(Mid.OPERATION, mode + _WITH_EACH_BOLT) for mode in (_NEW_DATA, _NEW_DATA_IN_BLANKS)]
    return Ask(Mid.SUBSCRIBE, "subscribe to results, MID 1201", forms, Mid.OPERATION)


def traces() -> Ask:
    as_in_the_example = _NEW_DATA_IN_BLANKS + _ANGLE_AND_TORQUE + b"0"  # of edition 2.8, which has a byte too many
    extras = (_NEW_DATA + _ANGLE_AND_TORQUE, _NEW_DATA_IN_BLANKS + _ANGLE_AND_TORQUE, as_in_the_example)
    forms = [_subscription(Mid.TRACE, extra) for extra in extras]
    return Ask(Mid.SUBSCRIBE, "subscribe to curves, MID 0900", forms, Mid.TRACE)


def desoutter_curves() -> Ask:
    return Ask(Mid.SUBSCRIBE_FRAMES, "subscribe to Desoutter's curves", _bare(2, 1))  # 2 has the tightening's id


def history() -> Ask:
    return Ask(Mid.ASK_OLD_RESULT, "fetch a missed result", _bare(7, 3, 2, 1))
