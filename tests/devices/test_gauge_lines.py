import itertools
import math
import re
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineside.devices.gauge.driver import GaugeSettings
from lineside.devices.gauge.protocol.formats import FORMATS
from lineside.devices.gauge.protocol.reader import GaugeDecoder
from lineside.devices.modbus.readings import ModbusSettings
from lineside.devices.scanner.protocol import read_scan
from lineside.devices.serial_line.protocol.lines import MAX_LINE, LineSplitter
from tests.support.needs import shared


def settings(format, **more):
    table = {"kind": "gauge", "format": format, "port": "unused", **more}
    return msgspec.convert(table, GaugeSettings, dec_hook=lambda kind, value: Path(value))


def decoder(format, memo=None, **more):
    gauge = settings(format, **more)
    return GaugeDecoder(gauge.gauge_format(), gauge.channel_table(), "", memo or {})


def readings(gauge, *chunks):
    splitter = LineSplitter()
    return [reading for chunk in chunks for line in splitter.feed(chunk) if (reading := gauge.decode(line))]


GOOD = [
    ("mitutoyo", b"01A+0000.123", 0.123, ""),
    ("mitutoyo", b"04A-00.12345", -0.12345, "inch"),
    ("u-wave", b"DT10002-0000000.001M", -0.001, "mm"),
    ("u-wave", b"DT10099+00000.47245I", 0.47245, "inch"),
    ("sylvac", b"+012.3456", 12.3456, ""),
    ("sylvac", b" 2.34", 2.34, ""),
    ("sylvac", b"-012.345<", -12.345, ""),
    ("mahr", b"1 +012.34 mm;2 ERR6;3 ERR6", 12.34, "mm"),
    ("mahr", b"3 -000.05 um = <", -0.05, "um"),
    ("mahr", b"1 -012:30:00 dms", -12.5, "deg"),
    ("mahr", b"+012.345 mm", 12.345, "mm"),
    ("mahr", b"M1, 012.345", 12.345, ""),
    ("mt-sics", b"S S     100.00 g", 100.0, "g"),
    ("mt-sics", b"S S      -0.07 kg", -0.07, "kg"),
    ("and", b"ST,+00012.78  g", 12.78, "g"),
    ("and", b"ST,-00012.781 kg", -12.781, "kg"),
    ("and", b"ST,OK,+0001.234 kg", 1.234, "kg"),
    ("and", b"ST,HI,+00012.78  g", 12.78, "g"),
    ("and", b"ST,--,+00000.00  g", 0, "g"),
    ("and", b"QT,+00000123 PC", 123, "PC"),
]
BAD = {
    "mitutoyo": [b"911", b"912", b"01A+000.123", b"01A+00000.123", b"01A+00001123", b"01A+00.0.123", b"1A+0000.123"],
    "u-wave": [b"ST10001000092338903", b"ST10001000092338901", b"DT10002-000000.001M", b"DT10002-0000000.001X"],
    "sylvac": [b"ERR0", b"ERR3", b"OV", b"012.345", b"+012", b"+01+012.345"],
    "mahr": [b"1 ERR3", b"1 ERR6;2 ERR6", b"1 +012.34", b"1 +012.34 mm;1 +012.35 mm", b"1 +012.34 mm;2 +0"],
    "mt-sics": [b"S D     100.07 g", b"S I", b"S +", b"S -", b"ES", b"ET", b"EL", b"S S     100.00", b"S S nan g"],
    "and": [
        b"US,-00001.23  g",
        b"OL,+9999999E+19",
        b"EC,E01",
        b"ST,+0012.78  g",
        b"ST,+00012.78",
        b"US,OK,+0001.234  g",
        b"ST,XX,+0001.234  g",
    ],
}


@pytest.mark.parametrize(("format", "line", "value", "unit"), GOOD)
def test_a_whole_line_is_a_measurement(format, line, value, unit):
    for end in (b"\r", b"\n", b"\r\n"):
        (reading,) = readings(decoder(format, unit=unit), line + end)
        assert (reading.values, reading.units.get("value", ""), reading.fault) == ({"value": value}, unit, "")
    assert not readings(decoder(format), line)
    if FORMATS[format].marked_start:
        assert not any(decoder(format).is_measurement(line[cut:]) for cut in range(1, len(line)))


@pytest.mark.parametrize("format", BAD)
def test_errors_and_damaged_lines_are_faults(format):
    for line in BAD[format]:
        reading = decoder(format).decode(line)
        assert reading.fault and not reading.values, line


def test_greetings_stand_for_no_part():
    lines = {"sylvac": b"SY235.1", "mt-sics": b'I4 A "0123456789"', "u-wave": b"ST10001000092338900"}
    assert [decoder(format).decode(line) for format, line in lines.items()] == [None] * 3


def test_the_u_wave_capture():
    capture = shared("frames/uwave_lines.bin").read_bytes()
    gauge = decoder("u-wave", channels={"bore": 0, "depth": "02", "width": 1})
    *measured, cancelled = readings(gauge, capture)
    assert cancelled.channel == "width"
    assert [(r.values, r.units, r.fault) for r in measured] == [
        ({"bore": 11.88}, {"bore": "mm"}, ""),
        ({"depth": -0.001}, {"depth": "mm"}, ""),
    ]
    assert [note.what for note in gauge.notes] == ["cancelled", "notices"]


def test_two_channels_are_never_one_stream():
    gauge = decoder("mitutoyo")
    first, other, again = readings(gauge, b"02A+0012.001\r01A+0030.000\r02A+0012.002\r")
    assert (first.values, other.values, again.values) == ({"value": 12.001}, {}, {"value": 12.002})
    assert "`channels`" in other.fault
    assert decoder("mitutoyo", gauge.learned).decode(b"01A+0030.000").fault
    assert decoder("mahr").decode(b"1 +012.34 mm;2 +001.00 mm").fault


def test_listed_channels():
    gauge = decoder("mahr", channels={"bore": 1, "depth": {"channel": 3, "unit": "um"}})
    assert gauge.decode(b"1 +012.34 mm;2 ERR6;3 -000.05 um =").values == {"bore": 12.34, "depth": -0.05}
    assert gauge.decode(b"2 +001.00 mm") is None
    for line in (b"1 +012.34 mm;2 ERR6;3 ERR6", b"1 +012.34 mm;3 ERR3", b"1 +012.34 mm;3 -000.05 mm"):
        reading = gauge.decode(line)
        assert reading.fault and reading.values["bore"] == 12.34 and math.isnan(reading.values["depth"])


@pytest.mark.parametrize(
    ("format", "metric", "inches", "meant"),
    [
        ("mitutoyo", b"01A+0012.001", b"01A+00.47245", {"decimals": 5}),
        ("sylvac", b"+012.001", b"+0.47245", {"decimals": "any"}),
        ("u-wave", b"DT10001+0000012.001M", b"DT10001+00000.47245I", {"unit": "inch"}),
    ],
)
def test_a_changed_unit_is_no_measurement_until_the_configuration_says_so(format, metric, inches, meant):
    gauge = decoder(format)
    assert [bool(gauge.decode(line).fault) for line in (metric, inches, inches, metric)] == [False, True, True, False]
    assert decoder(format, gauge.learned).decode(inches).fault
    assert decoder(format, gauge.learned, **meant).decode(inches).values == {"value": 0.47245}


@pytest.mark.parametrize(
    ("format", "more", "wrong", "right"),
    [
        ("u-wave", {}, b"DT10000+000000.0040I", b"DT10000+0000000.020M"),
        ("u-wave", {"unit": "inch"}, b"DT10000+0000000.020M", b"DT10000+000000.0040I"),
        ("mitutoyo", {}, b"01A+00.00400", b"01A+0000.020"),
        ("mitutoyo", {"unit": "in"}, b"01A+0000.020", b"01A+00.00400"),
        ("sylvac", {"unit": "mm"}, b"+0.00400", b"+000.020"),
        ("mahr", {}, b"1 +000.02 um", b"1 +000.02 mm"),
        ("mahr", {}, b"1 +000.02 rad", b"1 +000.02 deg"),
        ("mahr", {"unit": "µm"}, b"1 +000.02 mm", b"1 +000.02 um"),
        ("mt-sics", {}, b"S S       0.01 oz", b"S S       0.28 g"),
        ("and", {}, b"ST,+0001.234 kg", b"ST,+01234.00  g"),
        ("custom", {"line": "{value} {unit}"}, b"0.004 in", b"0.02 MM"),
        ("custom", {"line": "{value} {unit}"}, b"4 lbf", b"18 N"),
    ],
)
def test_the_first_reading_does_not_choose_the_unit(format, more, wrong, right):
    gauge = decoder(format, **more)
    assert [bool(gauge.decode(line).fault) for line in (wrong, right, wrong, right)] == [True, False, True, False]
    assert "`unit`" in gauge.decode(wrong).fault and not gauge.decode(wrong).values


@pytest.mark.parametrize(
    ("format", "learned", "inches", "metric"),
    [
        ("u-wave", b'["inch",4]', b"DT10001+000000.0040I", b"DT10001+0000000.020M"),
        ("mitutoyo", b'["",5]', b"01A+00.00400", b"01A+0000.020"),
    ],
)
def test_a_unit_that_version_0_1_learned_from_a_reading_is_not_kept(format, learned, inches, metric):
    gauge = decoder(format, {"channel": b"1", "unit 1": learned})
    assert gauge.decode(inches).fault and gauge.decode(metric).values == {"value": 0.02}


def test_the_settings_say_which_units_count():
    bench = settings("u-wave", channels={"bore": 1, "depth": {"channel": 2, "unit": "inch"}})
    assert (bench.units_of("bore"), bench.units_of("depth")) == (("mm",), ("inch",))
    assert bench.unit_fault("bore", "inch") == "bore came in inch, not mm"
    assert not any([bench.unit_fault("bore", "MM"), bench.unit_fault("bore", ""), bench.unit_fault("depth", "in")])
    channels = {"a": {"address": 1, "type": "int16"}, "b": {"address": 2, "type": "int16", "unit": "µm"}}
    plc = msgspec.convert({"kind": "modbus", "host": "plc", "every_s": 1, "channels": channels}, ModbusSettings)
    assert [unit for unit in ("mm", "inch", "um", "kPa") if plc.unit_fault("a", unit)] == ["inch", "um"]
    assert [unit for unit in ("mm", "inch", "um", "kPa") if not plc.unit_fault("b", unit)] == ["um"]


def test_described_formats():
    ohaus = decoder("custom", line="{value} {unit}", ignore=["Date: {skip}"])
    assert ohaus.decode(b"    -  12.34 g  ").values == {"value": -12.34}
    assert ohaus.decode(b"Date: 12.3 g") is None
    assert all(ohaus.decode(line).fault for line in (b"12.34 g ?", b"12.34 oz", b"12,34 g", b"nan g", b"1e999 g"))
    german = decoder("custom", line="{skip};{bore};{depth}", decimal=",")
    assert german.decode(b"12:00:01;12,5;-3").values == {"bore": 12.5, "depth": -3}
    multiplexer = decoder("custom", line="{skip:2}{channel:2}{value}", channels={"bore": 2})
    assert multiplexer.decode(b"CH02+1.5").values == {"bore": 1.5}
    assert settings("custom", line="{a} {b}").channel_names() == ("a", "b")
    assert settings("sylvac").channel_names() == ("value",)


@pytest.mark.parametrize(
    ("format", "more", "words"),
    [
        ("mitutoya", {}, "must be one of mitutoyo"),
        ("custom", {}, "needs `line`"),
        ("custom", {"line": "{value"}, "stray brace"),
        ("custom", {"line": "{unit}"}, "needs a {value}"),
        ("custom", {"line": "{value} {value}"}, "name of its own"),
        ("custom", {"line": "{a} {b}", "channels": {"bore": "c"}}, "no field 'c'"),
        ("sylvac", {"channels": {"bore": 1}}, "no channel numbers"),
        ("mitutoyo", {"channels": {"bore": 1, "depth": 1}}, "of its own"),
        ("u-wave", {"request_every_s": 1}, "no request of its own"),
    ],
)
def test_mistakes_in_the_settings_are_named(format, more, words):
    with pytest.raises(msgspec.ValidationError, match=words):
        settings(format, **more)


SAMPLES = [line for _, line, _, _ in GOOD] + [line for lines in BAD.values() for line in lines] + [b"12.5 mm"]
pieces = st.one_of(
    st.sampled_from(SAMPLES).map(lambda line: line + b"\r"),
    st.builds(
        lambda line, at, junk: line[:at] + junk + line[at + 1 :] + b"\n",
        st.sampled_from(SAMPLES),
        st.integers(0, 20),
        st.binary(max_size=2),
    ),
    st.binary(max_size=20),
    st.just(b"1" * MAX_LINE),
)
streams = st.lists(pieces, max_size=20).map(b"".join)


@given(streams, st.lists(st.integers(0, 1500)))
def test_any_chunking_gives_the_same_lines(data, cuts):
    edges = [0, *sorted(cuts), max([len(data), *cuts])]
    whole, chunked = LineSplitter(), LineSplitter()
    lines = [line for start, end in itertools.pairwise(edges) for line in chunked.feed(data[start:end])]
    assert lines == whole.feed(data)
    assert chunked.pending == whole.pending and len(whole.pending) <= MAX_LINE + 1


@given(streams)
def test_any_bytes_give_a_finite_value_or_a_printable_fault(data):
    for format in [*FORMATS, "custom"]:
        more = {"line": "{value} {unit}"} if format == "custom" else {}
        whole = readings(decoder(format, **more), data)
        assert whole == readings(decoder(format, **more), *(data[at : at + 1] for at in range(len(data))))
        for reading in whole:
            assert reading.fault.isprintable() and (reading.fault or math.isfinite(reading.values["value"]))


@given(st.one_of(st.binary(), st.text("Az9 \x00\x1b\x1d\u202eä").map(str.encode)))
def test_any_scan_gives_a_printable_name_or_none(line):
    assert read_scan(line).part.isprintable()


def test_scans():
    assert read_scan(b"\x02010950\x1d21ABC\x03").part == "010950<GS>21ABC"
    assert [read_scan(line).part for line in (b"NoRead", b"NO READ", b"\xff1", b"A\x1b[2J", b"1" * 600)] == [""] * 5
    vin = re.compile(r"I?([A-Z0-9]{17})")
    assert [read_scan(line, vin).part for line in (b"IWVWZZZ1JZXW000001", b"PALLET7")] == ["WVWZZZ1JZXW000001", ""]
