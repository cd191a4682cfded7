"""Where a value lies in a Modbus device, and what its registers mean. No I/O.

Registers travel as bytes, two to each. A coil or a discrete input counts as a register that holds 0 or 1.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike, NDArray

from lineside.core.records import Floats
from lineside.core.settings import Settings

Table = Literal["holding", "input", "coil", "discrete"]
Order = Literal["ABCD", "CDAB", "BADC", "DCBA"]
Type = Literal["uint16", "int16", "uint32", "int32", "float32", "float64", "text"]
Address = Annotated[int, Meta(ge=0, le=65535)]

ORDERS: tuple[Order, ...] = ("ABCD", "CDAB", "BADC", "DCBA")
_BYTE_ORDERS: tuple[Order, ...] = ("ABCD", "BADC")  # all that differ for a text or a single register
BIT_TABLES = ("coil", "discrete")
# No gauge measures outside these, but a float with its words swapped or joined to its neighbour's often lies there.
SMALLEST, LARGEST = 1e-20, 1e15
MAX_GAP = 24  # unused registers that are cheaper to read than to skip with a second request

_DTYPES = {
    name: np.dtype(name).newbyteorder(">") for name in ("uint16", "int16", "uint32", "int32", "float32", "float64")
}
_REFERENCE_TABLES: dict[str, Table] = {"0": "coil", "1": "discrete", "3": "input", "4": "holding"}


class Span(NamedTuple):
    """Consecutive registers of one table."""

    table: Table
    address: int
    registers: int

    @property
    def end(self) -> int:
        return self.address + self.registers

    def words(self) -> str:
        """Return where it lies, such as "holding 10 to 11"."""
        first = f"{self.table} {self.address}"
        return f"{first} to {self.end - 1}" if self.registers > 1 else first

    def overlaps(self, other: "Span") -> bool:
        return self.table == other.table and self.address < other.end and other.address < self.end


class Register(Settings, frozen=True, kw_only=True):
    """Where one value lies, and how it is encoded.

    `address` is the one on the wire, from 0. `reference` is a manual's 40001, which also names the table.
    """

    table: Table | None = None  # holding by default
    address: Address | None = None
    reference: int | str | None = None
    type: Type | None = None  # uint16 by default
    order: Order = "ABCD"
    bit: Annotated[int, Meta(ge=0, le=15)] | None = None
    length: Annotated[int, Meta(ge=1, le=200)] | None = None  # of a text, in characters

    def __post_init__(self) -> None:
        if (self.address is None) == (self.reference is None):
            raise ValueError("give either `address` (as on the wire, from 0) or `reference` (such as 40001)")
        if self.reference is not None and self.table:
            raise ValueError("`reference` names the table by its first digit: leave `table` out")
        if (self.type == "text") != (self.length is not None):
            raise ValueError('`type = "text"` and `length` (in characters) go together')
        span = self.span()
        if span.table in BIT_TABLES and (self.type or self.bit is not None or self.order != "ABCD"):
            raise ValueError(f"a {span.table} is one bit: leave `type`, `bit` and `order` out")
        if self.bit is not None and self.type not in (None, "uint16", "int16"):
            raise ValueError("`bit` picks from one 16-bit register: leave `type` out")
        if span.end > 65536:
            raise ValueError("the value runs past the last address, 65535")

    def span(self) -> Span:
        registers = (self.length + 1) // 2 if self.length else self._dtype().itemsize // 2
        if self.address is not None:
            return Span(self.table or "holding", self.address, registers)
        if not (found := re.fullmatch(r"([0134])([0-9]{4,5})", str(self.reference))) or not int(found[2]):
            raise ValueError('`reference` must be like 40001 or 400001, 30001, 10001, or "00001" in quotes for a coil')
        return Span(_REFERENCE_TABLES[found[1]], int(found[2]) - 1, registers)

    def is_bit(self) -> bool:
        return self.bit is not None or self.span().table in BIT_TABLES

    def is_integer(self) -> bool:
        return self.type not in ("float32", "float64", "text")

    def unsigned(self, raw: bytes) -> int:
        """Return the registers as an unsigned integer, or the chosen bit of it, as for counters and flags."""
        value = int.from_bytes(_reordered(raw, self.order, len(raw)))
        return value if self.bit is None else value >> self.bit & 1

    def number(self, raw: bytes, order: Order | None = None) -> float:
        """Return the registers as a number of this type."""
        if self.bit is not None:
            return self.unsigned(raw)
        # By way of its shortest decimal, or a float32 of 12.05 would lie above a limit of 12.05.
        return float(str(self.array(raw, order)[0]))

    def array(self, raw: bytes, order: Order | None = None) -> NDArray[Any]:
        """Return the registers as an array of numbers of this type."""
        dtype = self._dtype()
        return np.frombuffer(_reordered(raw, order or self.order, dtype.itemsize), dtype)

    def text(self, raw: bytes) -> str:
        """Return a text up to its first NUL, or a number's digits. Raises ValueError if it is not printable."""
        if self.type != "text":
            return f"{self.number(raw):.15g}"
        text = _reordered(raw, self.order, 2)[: self.length].partition(b"\0")[0].decode("latin-1").strip()
        if not (text.isascii() and text.isprintable()):
            raise ValueError(f"is not printable text: {text!a}")
        return text

    def pack(self, value: ArrayLike) -> bytes:
        """Return the registers that hold this text, number or array. Integers wrap."""
        if isinstance(value, str):
            padded = value.encode("ascii")[: self.length].ljust(2 * self.span().registers, b"\0")
            return _reordered(padded, self.order, 2)
        dtype = self._dtype()
        return _reordered(np.asarray(value).astype(dtype).tobytes(), self.order, dtype.itemsize)

    def describe(self, name: str, raw: bytes) -> str:
        """Return what the registers say in each byte order, for someone who is looking for the right one."""
        return f"{name} ({self.span().words()}: {raw[:16].hex(' ', 2)}): {self._in_each_order(raw)}"

    def _in_each_order(self, raw: bytes) -> str:
        if self.is_bit():
            return str(self.unsigned(raw))
        if self.type == "text":
            return ", ".join(f"{order} {_reordered(raw, order, 2).rstrip(bytes(1))!r}" for order in _BYTE_ORDERS)
        orders = ORDERS if len(raw) > 2 else _BYTE_ORDERS
        return ", ".join(f"{order} {self.number(raw, order):.10g}" for order in orders)

    def _dtype(self) -> np.dtype[Any]:
        return _DTYPES[self.type or "uint16"]


class Channel(Register, frozen=True, kw_only=True):
    """A measurement: registers × `scale` + `offset`. `min` and `max` are what the gauge can measure at all."""

    scale: float = 1.0
    offset: float = 0.0
    unit: str = ""
    min: float = -math.inf
    max: float = math.inf
    optional: bool = False  # NaN then means that it was not measured, and is left to the checks

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.type and not self.is_bit():
            raise ValueError(f"`type` is needed: one of {', '.join(_DTYPES)}, text")
        if not (self.scale and math.isfinite(self.scale) and math.isfinite(self.offset)):
            raise ValueError("`scale` and `offset` must be finite, and `scale` not 0")
        if not self.min < self.max:
            raise ValueError(f"`min` ({self.min}) must be below `max` ({self.max})")

    def value(self, raw: bytes) -> float | str:
        """Return the measurement in these registers.

        Raises ValueError if they hold none. Its message is the rest of a sentence that begins with the channel's name.
        """
        if self.type == "text":
            return self.text(raw)
        number = self.number(raw)
        return number if self.optional and math.isnan(number) else self._scaled(number)

    def step(self) -> float:
        """Return the smallest change that it can show, or 0 for a float."""
        return abs(self.scale) if self.is_integer() else 0.0

    def series(self, raw: bytes) -> Floats:
        """Return the measurements in an array of such registers. Raises as `value` does."""
        with np.errstate(invalid="ignore"):  # a signalling NaN
            numbers: Floats = self.array(raw).astype(float)
        if len(sizes := np.abs(numbers[numbers != 0])):
            self._refuse_nonsense(sizes.min())
        if len(numbers):
            self._scaled(numbers.min())  # these raise if an extreme is out of range
            self._scaled(numbers.max())
        return numbers * self.scale + self.offset

    def _scaled(self, number: float) -> float:
        """Return the number in the channel's unit. Raises ValueError if that is no plausible measurement."""
        self._refuse_nonsense(number)
        value = float(f"{number * self.scale + self.offset:.15g}")  # 1205 × 0.01 is 12.05, and no more
        if not self.min <= value <= self.max:
            raise ValueError(f"reads {value:.10g}, outside its plausible range of {self.min:.10g} to {self.max:.10g}")
        return value

    def _refuse_nonsense(self, number: float) -> None:
        if math.isnan(number):
            raise ValueError("is not a number")
        if number and not SMALLEST <= abs(number) <= LARGEST:
            raise ValueError(f"reads {number:.3g}, which is no measurement: check its address and `order`")


def covering_blocks(spans: Iterable[Span], block_size: int, max_gap: int = MAX_GAP) -> list[Span]:
    """Return few blocks that cover the spans and split none, in the order in which the spans were given."""
    wanted = list(spans)
    blocks: list[Span] = []
    for span in sorted(wanted):
        last = blocks[-1] if blocks else None
        if (
            last
            and last.table == span.table
            and span.address - last.end <= max_gap
            and span.end - last.address <= block_size
        ):
            blocks[-1] = last._replace(registers=max(last.end, span.end) - last.address)
        else:
            blocks.append(span)
    return list(dict.fromkeys(blocks[_block_holding(blocks, span)] for span in wanted))


def split(span: Span, width: int, block_size: int) -> list[Span]:
    """Cut an array into blocks that one request can read. No value of `width` registers is cut in two."""
    step = block_size // width * width
    return [Span(span.table, at, min(step, span.end - at)) for at in range(span.address, span.end, step)]


class ReadPlan:
    """Named registers, and the requests that fetch them."""

    def __init__(self, registers: Mapping[str, Register], block_size: int) -> None:
        self._spans = {name: register.span() for name, register in registers.items()}
        self._block_size = block_size
        self._lay_out(MAX_GAP)

    def avoid_gaps(self) -> bool:
        """Read only what is named from now on, as some devices demand. Return False if that changes nothing."""
        before = self.blocks
        self._lay_out(0)
        return self.blocks != before

    def cut(self, replies: Sequence[bytes]) -> dict[str, bytes]:
        """Return each name's bytes, from one reply for each of `blocks`."""
        return {name: replies[block][part] for name, block, part in self._places}

    def _lay_out(self, max_gap: int) -> None:
        self.blocks = covering_blocks(self._spans.values(), self._block_size, max_gap)
        self._places = []
        for name, span in self._spans.items():
            block = _block_holding(self.blocks, span)
            start = span.address - self.blocks[block].address
            self._places.append((name, block, slice(2 * start, 2 * (start + span.registers))))


def _block_holding(blocks: Sequence[Span], span: Span) -> int:
    """Return the place of the first block that holds all of the span."""
    return next(
        n
        for n, block in enumerate(blocks)
        if block.table == span.table and block.address <= span.address and span.end <= block.end
    )


def _reordered(raw: bytes, order: Order, size: int) -> bytes:
    """Put values of `size` bytes from this order into high byte first, or back."""
    if order == "ABCD":
        return raw
    word_step = -1 if order in ("CDAB", "DCBA") else 1
    byte_step = -1 if order in ("BADC", "DCBA") else 1
    return np.frombuffer(raw, np.uint8).reshape(-1, size // 2, 2)[:, ::word_step, ::byte_step].tobytes()
