"""Text lines from a stream of bytes."""

MAX_LINE = 512  # bytes: several times the longest gauge line, and more than a part's label holds
_QUOTED_BYTES = 48


class LineSplitter:
    """Cuts a stream into lines at CR, LF, CR LF or the byte `end`. Empty lines are dropped.

    A line past MAX_LINE is given cut to one byte more than that, so that its reader can tell.
    """

    def __init__(self, end: bytes = b"") -> None:
        self._ends = bytes.maketrans(b"\n" + end, b"\r" * (1 + len(end)))
        self.pending = b""  # the line that has begun

    def feed(self, data: bytes) -> list[bytes]:
        """Take more bytes, and return the lines that they complete."""
        data = self.pending + data.translate(self._ends)
        lines = data.split(b"\r")
        if len(data) > MAX_LINE:
            lines = [line[: MAX_LINE + 1] for line in lines]
        self.pending = lines.pop()
        return [line for line in lines if line] if b"" in lines else lines


def quoted(line: bytes) -> str:
    """Return the start of a line in quotes, safe to show anywhere."""
    start = repr(line[:_QUOTED_BYTES]).removeprefix("b")
    return f"{start}..." if len(line) > _QUOTED_BYTES else start
