"""Registers, counters and replies, with no I/O."""

import struct
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymodbus.client import ModbusTcpClient
from pymodbus.framer.base import FramerRTU, FramerSocket

from lineside.config import parse
from lineside.core.errors import UserError
from lineside.devices.modbus.protocol import framing as modbus
from lineside.devices.modbus.protocol.part_counter import PartCounter
from lineside.devices.modbus.protocol.registers import ORDERS, Channel, ReadPlan, Register, Span, split

NUMBERS = ("uint16", "int16", "uint32", "int32", "float32", "float64")


def rtu(message):
    return FramerRTU(True, None).intern_encode(message, 0)


def chunks(data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[start:end] for start, end in pairwise(edges)]


@pytest.mark.parametrize(
    ("order", "registers"), [("ABCD", "4609 8300"), ("CDAB", "8300 4609"), ("BADC", "0946 0083"), ("DCBA", "0083 0946")]
)
def test_each_order(order, registers):
    assert Channel(address=0, type="float32", order=order).value(bytes.fromhex(registers)) == 8800.75


def test_report_11_swapped_words_are_a_fault_and_not_a_value_near_zero():
    with pytest.raises(ValueError, match=r"-3.77e-37.*order"):
        Channel(address=0, type="float32").value(bytes.fromhex("8300 4609"))


def test_report_12_halves_of_two_floats_are_a_fault():
    joined = struct.pack(">ff", 12.01, 11.99)[2:6]
    for order in ("ABCD", "BADC", "DCBA"):
        with pytest.raises(ValueError):
            Channel(address=1, type="float32", order=order, min=5, max=20).value(joined)
    assert Register(reference=40001).span() == Register(reference=400001).span() == Span("holding", 0, 1)
    assert Register(reference=404102).span().address == 0x1005
    assert Register(reference="00001").span() == Span("coil", 0, 1)


@pytest.mark.parametrize("number", [np.nan, np.inf, -np.inf, 1e-42, 3e38])
def test_nonsense_is_no_measurement(number):
    channel = Channel(address=0, type="float32")
    with pytest.raises(ValueError):
        channel.value(channel.pack(number))
    with pytest.raises(ValueError):
        channel.series(channel.pack([0, 1, number, 2]))


def test_an_optional_channel_may_be_missing_but_not_nonsense():
    channel = Channel(address=0, type="float32", optional=True)
    assert np.isnan(channel.value(channel.pack(np.nan)))
    with pytest.raises(ValueError):
        channel.value(channel.pack(1e-37))


def test_a_value_on_a_limit_stays_on_it():
    assert Channel(address=0, type="float32").value(struct.pack(">f", 12.05)) == 12.05
    assert Channel(address=0, type="int16", scale=0.1, offset=0.2).value(b"\0\1") == 0.3
    assert Channel(address=0, type="int16", scale=0.01).value(b"\xff\xfe") == -0.02
    assert Channel(address=0, bit=3).value(b"\0\x08") == 1


def test_text():
    name = Register(address=0, type="text", length=5)
    assert name.text(b"AB1 \0x") == "AB1"
    assert Register(address=0, type="text", length=4, order="BADC").text(b"BADC") == "ABCD"
    with pytest.raises(ValueError, match="printable"):
        name.text(b"\x1b[2J\0\0")


@given(st.sampled_from(NUMBERS), st.sampled_from(["big", "little"]), st.integers(0, 32767))
def test_word_orders_agree_with_pymodbus(kind, words, number):
    client = ModbusTcpClient
    registers = client.convert_to_registers(number, client.DATATYPE[kind.upper()], word_order=words)
    channel = Channel(address=0, type=kind, order={"big": "ABCD", "little": "CDAB"}[words])
    raw = struct.pack(f">{len(registers)}H", *registers)
    assert (channel.value(raw), channel.pack(number)) == (number, raw)


@given(st.sampled_from(NUMBERS), st.sampled_from(ORDERS), st.binary(min_size=8, max_size=8))
def test_any_registers_give_a_finite_number_or_a_fault(kind, order, raw):
    channel = Channel(address=0, type=kind, order=order)
    raw = raw[: 2 * channel.span().registers]
    assert order in channel.describe("x", raw) or len(raw) == 2
    try:
        value = channel.value(raw)
    except ValueError:
        return
    assert np.isfinite(value) and value == pytest.approx(channel.series(raw)[0], rel=1e-6)


places = st.tuples(st.sampled_from(["holding", "input"]), st.integers(0, 300), st.sampled_from(NUMBERS))


@given(st.lists(places, min_size=1, max_size=30), st.integers(4, 125), st.booleans())
def test_a_layout_fetches_each_value_in_one_piece(places, block_size, gapless):
    registers = {str(n): Register(table=t, address=a, type=kind) for n, (t, a, kind) in enumerate(places)}
    layout = ReadPlan(registers, block_size)
    if gapless:
        layout.avoid_gaps()

    def content(span):
        return b"".join((at + 1000 * (span.table == "input")).to_bytes(2) for at in range(span.address, span.end))

    assert all(block.registers <= block_size for block in layout.blocks)
    assert layout.cut(list(map(content, layout.blocks))) == {n: content(r.span()) for n, r in registers.items()}


@given(st.integers(0, 600), st.sampled_from([1, 2, 4]), st.integers(4, 125))
def test_an_array_is_split_between_values(samples, width, block_size):
    blocks = split(Span("input", 7, samples * width), width, block_size)
    assert [at for block in blocks for at in range(block.address, block.end)] == list(range(7, 7 + samples * width))
    assert all(block.registers % width == 0 and block.registers <= block_size for block in blocks)


@pytest.mark.parametrize(
    ("counts", "parts", "missed"),
    [
        ([7, 7, 8, 8, 9], 2, 0),
        ([7, 11], 1, 3),
        ([65534, 65535, 0, 1], 3, 0),
        ([65534, 2], 1, 3),
        ([9998, 9999, 0, 1], 3, 0),
        ([32767, 1], 1, 0),
        ([500, 0, 1], 1, 0),
        ([65500, 0], 0, 0),
        ([500, 3], 1, 2),
        ([500, 0, 500, 501], 1, 0),
        ([1, 0, 1], 1, 0),
    ],
)
def test_counter(counts, parts, missed):
    counter, moves = PartCounter(counts[0]), []
    for count in counts:
        move, counter = counter.moved_to(count, 2**16)
        moves.append(move)
    assert (sum(move.new_part for move in moves), sum(move.missed for move in moves)) == (parts, missed)


@given(st.integers(0, 65535), st.lists(st.integers(0, 50), max_size=40))
def test_every_count_is_a_part_or_a_missed_part(start, steps):
    counter, count, accounted = PartCounter(start), start, 0
    for step in steps:
        if (count + step) % 2**16 == 0 and step > 1:
            return  # a jump to 0 is taken for a restart
        move, counter = counter.moved_to((count := count + step) % 2**16, 2**16)
        accounted += move.new_part + move.missed
    assert accounted == sum(steps)


def test_the_relay_makers_frames():
    frame = modbus.RtuDialogue().frame
    assert frame(modbus.write_coil(1, 0, modbus.ON)).hex(" ") == "01 05 00 00 ff 00 8c 3a"
    assert frame(modbus.write_coil(1, 0x0200, 7)).hex(" ") == "01 05 02 00 00 07 8d b0"
    dialogue, coils = modbus.RtuDialogue(), Span("coil", 0, 8)
    assert dialogue.frame(modbus.read(1, coils)).hex(" ") == "01 01 00 00 00 08 3d cc"
    (reply,) = dialogue.feed(bytes.fromhex("01 01 01 41 91 b8"))
    assert list(modbus.registers_in(reply.message, coils)[1::2]) == [1, 0, 0, 0, 0, 0, 1, 0]


words = st.binary(min_size=2, max_size=250).map(lambda raw: raw[: len(raw) // 2 * 2])
cuts = st.lists(st.integers(0, 600), max_size=8)


@given(words, st.binary(max_size=20), st.booleans(), cuts)
def test_any_chunking_echo_or_noise_gives_the_rtu_reply(raw, noise, echo, cuts):
    dialogue, request = modbus.RtuDialogue(), modbus.read(3, Span("input", 1024, len(raw) // 2))
    stream = dialogue.frame(request) * echo + noise + rtu(request.reply_start + raw)
    replies = [reply for chunk in chunks(stream, cuts) for reply in dialogue.feed(chunk)]
    assert replies == [(request.reply_start + raw, True)]
    assert dialogue.echoes == echo


@given(words, cuts)
def test_any_chunking_gives_the_tcp_reply_and_marks_the_late_one(raw, cuts):
    dialogue, request = modbus.TcpDialogue(), modbus.read(3, Span("input", 0, len(raw) // 2))
    ids = [int.from_bytes(dialogue.frame(request)[:2]) for _ in range(2)]
    stream = b"".join(FramerSocket(True, None).intern_encode(request.reply_start + raw, n) for n in ids)
    replies = [reply for chunk in chunks(stream, cuts) for reply in dialogue.feed(chunk)]
    assert replies == [(request.reply_start + raw, False), (request.reply_start + raw, True)]


@given(st.lists(st.binary(max_size=300) | st.sampled_from([b"\0\1\0\0\0", b"\1\3", b"\1\x83", bytes(9)]), max_size=20))
def test_any_bytes_give_no_error_and_no_rtu_answer(stream):
    for dialogue in (modbus.TcpDialogue(), rtu_dialogue := modbus.RtuDialogue()):
        request = modbus.read(1, Span("holding", 0, 2))
        dialogue.frame(request)
        answers = [reply for chunk in stream for reply in dialogue.feed(chunk) if request.answered_by(reply.message)]
        assert not (answers and dialogue is rtu_dialogue)
        assert len(dialogue._buffer) <= modbus.MAX_BUFFER


@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from(["prompt", "prompt", "late", "lost"])), max_size=40))
def test_report_9_no_lateness_makes_an_rtu_reply_another_requests(script):
    """The unit answers in order, and each reply holds the number of its request."""
    dialogue, held = modbus.RtuDialogue(), []
    for number, (registers, conduct) in enumerate(script + [(2, "prompt")] * 45):
        wanted = modbus.read(1, Span("holding", number, registers))
        request = dialogue.fence(wanted) or wanted
        dialogue.frame(request)
        own = request.reply_start + bytes([number]) * (request.reply_size - 3)
        held += [own] * (conduct != "lost")
        arriving, held = (held[:-1], held[-1:]) if conduct == "late" else (held, [])
        answers = [reply.message for message in arriving for reply in dialogue.feed(rtu(message)) if reply.current]
        assert request is not wanted or answers in ([], [own])
    assert request is wanted and answers == [own]


SOURCE = 'kind = "modbus"\nhost = "127.0.0.1"\n'
BORE = 'channels.bore = { address = 2, type = "int16" }\n'


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        ("sources", SOURCE + BORE, "say what makes a new reading"),
        ("sources", SOURCE + BORE + "ready.address = 0", "needs `acknowledge`"),
        ("sources", SOURCE + BORE + "counter.address = 0\nacknowledge.address = 2", "would overwrite `channels.bore`"),
        ("sources", SOURCE + "every_s = 1\nchannels.bore.address = 2", "channels.bore: `type` is needed"),
        ("sources", SOURCE + BORE + "counter.reference = 20001", "counter: `reference` must be like"),
        ("sources", SOURCE + BORE + "counter.reference = 40000", "counter: `reference` must be like"),
        ("sources", SOURCE + BORE + "counter.adress = 1", "Did you mean 'address'"),
        ("sources", 'kind = "modbus-curve"\nhost = "127.0.0.1"', "give `torque`"),
        (
            "sources",
            'kind = "modbus-curve"\nhost = "127.0.0.1"\npreset = "kolver-kducer"\nmax_samples = 99',
            "runs into",
        ),
        ("lights", 'kind = "modbus-coils"', "give either `host`"),
        ("lights", 'kind = "modbus-coils"\nport = "/dev/null"\nred = 2', "a coil of its own"),
        ("lights", 'kind = "waveshare-relay"\ndevice = "bus"\nunit_id = 0', "from 1 to 247"),
        ("plcs", SOURCE, "address"),
    ],
)
def test_a_wrong_map_is_named(tmp_path, table, keys, message):
    with pytest.raises(UserError, match=f"{table}.x.*{message}"):
        parse(f"[{table}.x]\n{keys}".encode(), tmp_path / "line.toml")
