"""Keeping the daemon small. Both calls are glibc's, and do nothing elsewhere."""

import contextlib
import ctypes

_M_ARENA_MAX = -8  # see mallopt(3)


def use_one_heap() -> None:
    """Make all threads allocate from one heap. Each would otherwise keep megabytes of its own."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    """Return freed memory to the system. Loading a model or answering the page leaves megabytes of it."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
