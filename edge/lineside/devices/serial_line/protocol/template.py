"""A line as a user describes it, such as "CH{channel}: {value} {unit}"."""

import re
import string
from typing import Literal

from lineside.devices.serial_line.protocol.lines import MAX_LINE
from lineside.devices.serial_line.protocol.parity import SUBSTITUTE

DecimalMark = Literal[".", ","]

# Every repeat is possessive, so no template and no line can make matching slow.
_NUMBER = r" *+(?P<{group}>[+-]?+ *+(?:\d{{1,18}}+(?:{mark}\d{{0,18}}+)?+|{mark}\d{{1,18}}+)(?:[eE][+-]?\d\d?+)?+)"
_UNIT = r" *+(?P<unit>[A-Za-z%\x80-\xff][A-Za-z%/.*\x80-\xff]{0,15}+)"


class LineTemplate:
    """Matches lines against a user's template.

    {unit}, {channel} and {skip} are text. Any other field is a number, and `numbers` has their names in order.
    """

    def __init__(self, template: str, decimal: DecimalMark = ".") -> None:
        try:
            parts = list(string.Formatter().parse(template.strip(" \t\r\n")))
        except ValueError as error:
            raise ValueError(f"{template!r} has a stray brace; write a brace of the line's own twice") from error
        self.fields = [name for _, name, _, _ in parts if name is not None and name != "skip"]
        self.numbers = [name for name in self.fields if name not in ("unit", "channel")]
        if "" in self.fields or len(set(self.fields)) < len(self.fields):
            raise ValueError(f"each field of {template!r} needs a name of its own; only {{skip}} may be repeated")
        pattern = ""
        following_texts = [*(text for text, _, _, _ in parts[1:]), None]
        for (text, name, width, _), following in zip(parts, following_texts, strict=False):
            pattern += r"[ \t]++".join(map(re.escape, re.split(r"[ \t]+", text)))
            if name is not None:
                pattern += self._field(name, width or "", following, decimal)
        self._pattern = re.compile(rf"[ \t]*+{pattern}[ \t]*+".encode(), re.DOTALL)
        self._groups = [f"n{place}" for place in range(len(self.numbers))]

    def _field(self, name: str, width: str, following: str | None, decimal: str) -> str:
        """Return the pattern for one field. `following` is the template's text after it, or None at the end."""
        if width and (name not in ("skip", "channel") or not re.fullmatch("[1-9][0-9]?", width)):
            raise ValueError(f"{{{name}:{width}}}: only {{skip}} and {{channel}} take a width, from 1 to 99")
        if name == "unit":
            return _UNIT
        if name == "channel":
            return f"(?P<channel>[A-Za-z0-9]{{{width or '1,16'}}}+)"
        if name != "skip":
            return _NUMBER.format(group=f"n{self.numbers.index(name)}", mark=re.escape(decimal))
        if width:
            return f".{{{width}}}"
        if following == "":
            raise ValueError("{skip} just before another field needs a width, such as {skip:3}")
        if following is None:
            return ".*+"
        return r"[^ \t]*+" if following[0] in " \t" else f"[^{re.escape(following[0])}]*+"

    def match(self, line: bytes) -> re.Match[bytes] | None:
        if len(line) > MAX_LINE or SUBSTITUTE in line:  # {skip} would take it, though it may stand for a separator
            return None
        return self._pattern.fullmatch(line)

    def digits(self, match: re.Match[bytes]) -> list[bytes]:
        """Return the matched line's numbers, written as `float` takes them."""
        return [match[group].replace(b",", b".").replace(b" ", b"") for group in self._groups]
