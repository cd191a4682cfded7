"""The protocol's numbers, and their meaning in words."""

from enum import IntEnum


class Mid(IntEnum):
    """The message ids that lineside sends or reads."""

    START = 1
    STARTED = 2
    STOP = 3
    REFUSED = 4
    ACCEPTED = 5
    SUBSCRIBE = 8
    UNSUBSCRIBE = 9
    LOCK_TOOL = 42
    RELEASE_TOOL = 43
    SUBSCRIBE_RESULTS = 60
    RESULT = 61
    RESULT_ACK = 62
    UNSUBSCRIBE_RESULTS = 63
    ASK_OLD_RESULT = 64
    OLD_RESULT = 65
    SET_INPUT = 224
    RESET_INPUT = 225
    TRACE = 900
    PLOT_LIMITS = 901
    OPERATION = 1201
    BOLT_VALUES = 1202
    OPERATION_ACK = 1203  # of either
    SUBSCRIBE_FRAMES = 7408  # these three are Desoutter's
    FRAME = 7410
    FRAME_ACK = 7411
    KEEP_ALIVE = 9999


NO_SUCH_RESULT = 15
CLIENT_CONNECTED = 96
BAD_REVISION = 97
UNKNOWN_MID = 99
ALREADY_SUBSCRIBED = (9, 71)
PASSING = (16, 27, 59, 92, CLIENT_CONNECTED, 98)  # the controller's state is at fault, not the request

_REFUSALS = {
    1: "bad data",
    9: "the subscription exists already",
    10: "no such subscription",
    NO_SUCH_RESULT: "no such tightening id",
    16: "the protocol is busy",
    27: "the tool cannot be reached",
    29: "there is no such tool",
    36: "that kind of lock is not supported",
    59: "the tool is in use",
    71: "the subscription exists already",
    72: "no such subscription",
    73: "the subscribed MID is not supported",
    74: "that revision of the subscribed MID is not supported",
    75: "the requested MID is not supported",
    76: "that revision of the requested MID is not supported",
    77: "that data cannot be requested",
    78: "that data cannot be subscribed to",
    79: "the command failed",
    92: "Open Protocol commands are switched off",
    CLIENT_CONNECTED: "a client is already connected",
    BAD_REVISION: "revision not supported",
    98: "a time-out inside the controller",
    UNKNOWN_MID: "unknown MID",
}


def refusal_in_words(code: int) -> str:
    return f"code {code:02}, {_REFUSALS.get(code, 'which only its manual explains')}"
