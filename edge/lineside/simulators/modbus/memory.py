"""One Modbus unit's tables, and its answers to requests, by the Modbus Application Protocol Specification V1.1b3."""

import asyncio
import struct
from collections import Counter
from collections.abc import Callable, Sequence

from pymodbus.constants import ExcCodes
from pymodbus.pdu import pack_bitstring, unpack_bitstring

from lineside.simulators.modbus.points import AREAS, Area, DataPoint

SIZE = 30_000  # addresses in each table, so that a literal 40001 is refused as a real device would refuse it

# Function codes (section 6), and how much one request may carry.
READ_FUNCTIONS: dict[int, Area] = {0x01: "coil", 0x02: "discrete", 0x03: "holding", 0x04: "input"}
WRITE_SINGLE_COIL = 0x05
WRITE_SINGLE_REGISTER = 0x06
WRITE_MULTIPLE_COILS = 0x0F
WRITE_MULTIPLE_REGISTERS = 0x10
COIL_ON, COIL_OFF = 0xFF00, 0x0000
MAX_READ_BITS, MAX_READ_REGISTERS = 2000, 125
MAX_WRITE_BITS, MAX_WRITE_REGISTERS = 1968, 123

_EXCEPTION_FLAG = 0x80  # added to the function code of a refusal (section 7)
_WRITE_MULTIPLE = (WRITE_MULTIPLE_COILS, WRITE_MULTIPLE_REGISTERS)
_FUNCTIONS = (*READ_FUNCTIONS, WRITE_SINGLE_COIL, WRITE_SINGLE_REGISTER, *_WRITE_MULTIPLE)
_BIT_AREAS = ("coil", "discrete")
# All those requests begin with the function, an address, and a quantity or a value.
_REQUEST_START = struct.Struct(">BHH")


class ExceptionResponse(Exception):
    """The unit refuses the request with this exception code."""

    def __init__(self, code: ExcCodes) -> None:
        super().__init__(code.name.lower().replace("_", " "))
        self.code = code


class Memory:
    """One unit's four tables. A coil or a discrete input is kept as a register that holds 0 or 1.

    `get`, `put`, `peek` and `poke` are the device's own access. `read` and `write` are a client's, and a subclass
    overrides them to act on what the client does.
    """

    def __init__(self, size: int = SIZE) -> None:
        self.size = size
        self.block_size = MAX_READ_REGISTERS
        self._tables = {area: [0] * size for area in AREAS}
        self._reads: Counter[tuple[Area, range]] = Counter()
        self._touched = asyncio.Event()

    def get(self, point: DataPoint) -> int:
        """Return an unsigned integer whose high word comes first."""
        value = 0
        for register in self.peek(point.table, point.address, point.size):
            value = value << 16 | register
        return value

    def put(self, point: DataPoint, value: float | str | Sequence[float]) -> None:
        self.poke(point.table, point.address, point.encode(value))

    def peek(self, area: Area, address: int, count: int) -> list[int]:
        self._check_addresses(address, count)
        return self._tables[area][address : address + count]

    def poke(self, area: Area, address: int, registers: Sequence[int]) -> None:
        self._check_addresses(address, len(registers))
        self._tables[area][address : address + len(registers)] = registers
        self.changed()

    def wipe(self) -> None:
        for area in AREAS:
            self.poke(area, 0, [0] * self.size)

    def changed(self) -> None:
        """Note a change to the tables. It is called after each, whoever made it."""
        self._touched.set()

    def times_read(self, point: DataPoint) -> int:
        """Return how often clients have read this point."""
        return sum(
            times
            for (area, addresses), times in self._reads.items()
            if area == point.table and point.address in addresses
        )

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait until the condition holds. It is tried again after each change and each read."""
        while not condition():
            self._touched.clear()
            await self._touched.wait()

    def answer(self, request: bytes) -> bytes:
        """Return the response to a request. Both are without the unit's address and the framing."""
        try:
            return self._carry_out(request)
        except ExceptionResponse as refusal:
            return bytes([request[0] | _EXCEPTION_FLAG, refusal.code])

    def read(self, area: Area, address: int, count: int) -> list[int]:
        most = MAX_READ_BITS if area in _BIT_AREAS else self.block_size
        if not 1 <= count <= most:
            raise ExceptionResponse(ExcCodes.ILLEGAL_VALUE)
        registers = self.peek(area, address, count)
        self._reads[area, range(address, address + count)] += 1
        self._touched.set()
        return registers

    def write(self, function: int, address: int, value: int, data: bytes) -> None:
        """Carry out a write. For the functions that write several, `value` is how many are in `data`."""
        if function == WRITE_SINGLE_COIL and value in (COIL_ON, COIL_OFF):
            self.poke("coil", address, [int(value == COIL_ON)])
        elif function == WRITE_SINGLE_REGISTER:
            self.poke("holding", address, [value])
        elif function == WRITE_MULTIPLE_COILS and 1 <= value <= MAX_WRITE_BITS and len(data) == (value + 7) // 8:
            self.poke("coil", address, [int(bit) for bit in unpack_bitstring(data)[:value]])
        elif function == WRITE_MULTIPLE_REGISTERS and 1 <= value <= MAX_WRITE_REGISTERS and len(data) == 2 * value:
            self.poke("holding", address, struct.unpack(f">{value}H", data))
        else:
            raise ExceptionResponse(ExcCodes.ILLEGAL_VALUE)

    def _carry_out(self, request: bytes) -> bytes:
        if request[0] not in _FUNCTIONS:
            raise ExceptionResponse(ExcCodes.ILLEGAL_FUNCTION)
        if len(request) < _REQUEST_START.size:
            raise ExceptionResponse(ExcCodes.ILLEGAL_VALUE)
        function, address, value = _REQUEST_START.unpack_from(request)

        if function in READ_FUNCTIONS:
            area = READ_FUNCTIONS[function]
            registers = self.read(area, address, value)
            if area in _BIT_AREAS:
                data = pack_bitstring([bool(register) for register in registers])
            else:
                data = struct.pack(f">{value}H", *registers)
            return bytes([function, len(data)]) + data

        rest = request[_REQUEST_START.size :]
        byte_count, data = rest[:1], rest[1:]
        if function in _WRITE_MULTIPLE and list(byte_count) != [len(data)]:
            raise ExceptionResponse(ExcCodes.ILLEGAL_VALUE)
        self.write(function, address, value, data)
        return request[: _REQUEST_START.size]

    def _check_addresses(self, address: int, count: int) -> None:
        if not 0 <= address <= self.size - count:
            raise ExceptionResponse(ExcCodes.ILLEGAL_ADDRESS)
