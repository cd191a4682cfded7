"""Text from devices and people, on its way to a terminal, a log or a page."""

import re

_CODE = re.compile(r"[a-z]{1,2}\d+")  # such as a plant's number for an operation


def printable(text: str) -> str:
    """Return the text with control characters spelt out, so that it cannot move the cursor or forge a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def capitalised(text: str) -> str:
    """Return the text with a capital at its start, and the rest as it is."""
    return text[:1].upper() + text[1:]


def plain_name(name: str) -> str:
    """Return a name from the configuration as a title: "Wheel bolts" for `wheel-bolts`, and "OP10" for `op10`."""
    words = re.split(r"[-_\s]+", name.strip())
    return capitalised(" ".join(word.upper() if _CODE.fullmatch(word) else word for word in words))
