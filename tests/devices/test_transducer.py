from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineside.devices.serial_line.protocol.lines import LineSplitter
from lineside.devices.transducer.driver import TransducerSettings
from lineside.devices.transducer.protocol import CurveCutter
from lineside.files.options import ReadOptions
from lineside.files.records import read_curves
from lineside.synthetic.bolts import FAULTS, bolt
from tests.support.needs import shared


def settings(**more):
    return TransducerSettings(**{"kind": "transducer", "port": Path("unused"), "trigger_nm": 5.0, **more})


def cut(*chunks, **more):
    reader, cutter, splitter = settings(**more).reader(), CurveCutter(settings(**more).trigger()), LineSplitter()
    curves = []
    for line in (line for chunk in chunks for line in splitter.feed(chunk)):
        curves.append(cutter.add(sample) if (sample := reader.read(line)) else cutter.spoil("garbage"))
    return list(filter(None, curves))


def lines(torque, angle):
    return b"".join(b"%.3f,%.2f\n" % pair for pair in zip(torque, angle, strict=True))


def rest(angle=0.0):
    return lines([0] * 60, [angle] * 60)


RAMP = lines(np.arange(20.0), np.arange(20.0) * 10)


@pytest.mark.parametrize("angle_is_reset", [False, True])
def test_each_bolt_is_one_curve_with_its_whole_rundown(angle_is_reset):
    rng = np.random.default_rng(0)
    bolts, data, turned = [bolt(rng, fault) for fault in (None, *FAULTS)], rest(), 0
    for one in bolts:
        data += lines(one.torque_nm, one.angle_deg + turned)
        turned = 0 if angle_is_reset else turned + one.angle_deg[-1]
        data += rest(turned)
    for curve, sent in zip(cut(data, sample_rate_hz=400), bolts, strict=True):
        first = np.flatnonzero(sent.angle_deg)[0] - 1  # the last sample at rest
        kept = slice(first, first + len(curve.torque_nm))
        assert not curve.fault and not curve.flaw() and kept.stop > sent.torque_nm.argmax()
        assert np.allclose(curve.angle_deg, sent.angle_deg[kept], atol=0.02)
        assert np.allclose(curve.torque_nm, sent.torque_nm[kept])
        assert np.allclose(np.diff(curve.time_s), 1 / 400)


def test_scales_wrapping_and_time():
    data = b"".join(b"%d;%d;%d\n" % (7000 + 2 * n, (300 + 50 * n) % 360, -100 * n) for n in range(20))
    more = {"line": "{time};{angle};{torque}", "torque_scale": -0.01, "time_scale": 0.001, "angle_wraps_at": 360}
    (curve,) = cut(data, b"8000;170;0\n" * 50, **more)
    assert np.allclose([curve.torque_nm[-1], curve.angle_deg[-1], curve.time_s[-1]], [19, 950, 0.038])


def test_a_loosening_is_no_tightening():
    (curve,) = cut(rest(), lines(-np.arange(20.0), -np.arange(20.0)), rest(-19))
    assert curve.operation == "loosening"


def test_only_a_curve_that_lost_samples_is_faulty():
    middle = RAMP.index(b"10.000")
    streams = [RAMP[middle:], b"#\n" + rest() + RAMP, RAMP[:middle] + b"#\n" + RAMP[middle:], RAMP]
    assert [bool(curve.fault) for curve in cut(*(data + rest() for data in streams))] == [True, False, True, False]
    rundown = RAMP.index(b"2.000")  # under the trigger
    for data in (RAMP[rundown:], rest() + RAMP[:rundown] + b"#\n" + RAMP[rundown:]):
        assert cut(data, rest())[0].fault


def test_silence_spoils_a_curve_unless_its_torque_had_gone():
    for last_nm, fault in ((19.0, "silence"), (0.0, "")):
        cutter = CurveCutter(settings().trigger())
        cutter.add((0, 0, 0))
        for angle, torque in enumerate([*range(19), last_nm]):
            assert cutter.add((torque, angle, angle)) is None
        assert cutter.pause("silence").fault == fault
        assert cutter.pause("silence") is None


def test_torque_that_never_ends_is_one_bounded_fault():
    stuck, good = cut(rest(), b"9,0\n" * 1000, rest(), RAMP, rest(), max_samples=100)
    assert "more than 100 samples" in stuck.fault and len(stuck.torque_nm) == 100
    assert not good.fault


def turn(peak_nm, start_deg, end_deg):
    return lines(np.linspace(0, peak_nm, 100), np.linspace(start_deg, end_deg, 100))


def story(*chunks, **more):
    return ["weak" if "reached only" in c.fault else c.fault or c.operation for c in cut(rest(), *chunks, **more)]


def test_a_bolt_that_never_reaches_the_trigger_is_a_record():
    weak, good = cut(rest(), turn(4, 0, 900), rest(900), turn(40, 900, 1800), rest(1800))
    assert weak.fault == "the bolt turned 900 deg and reached only 4 Nm, under `trigger_nm` (5)"
    assert (weak.torque_nm.max(), weak.angle_deg[-1], good.fault, good.angle_deg[-1]) == (4, 900, "", 900)
    assert story(turn(4, 0, 900), turn(40, 0, 900), rest(900)) == ["weak", "tightening"]  # the angle is reset at once
    assert story(turn(0.1, 0, 900), rest(900)) == ["free run"]
    assert story(turn(4, 0, 900), rest(900), turn(-1, 900, 0), rest()) == ["weak", "loosening"]
    assert story(turn(4, 0, 60), rest(60), min_turn_deg=45) == ["weak"]
    stripping = lines([1] * 200, np.linspace(900, 1800, 200))
    assert story(turn(40, 0, 900), stripping, rest(1800)) == ["tightening", "weak"]


def test_a_weak_bolt_ends_with_the_samples_too():
    cutter = CurveCutter(settings().trigger())
    assert not any(cutter.add((2, 10 * n, n)) for n in range(50))
    assert "reached only 2 Nm" in cutter.pause("", expected=True).fault


def test_what_is_no_work_makes_no_record():
    jitter = lines([0] * 3000, np.random.default_rng(0).normal(0, 1, 3000))
    assert story(jitter, rest(), turn(1, 0, 60), rest(60), rest(5000), rest(0), turn(0, 0, -400), rest(-400)) == []
    coasting, unscrewing = turn(0, 900, 1400), lines([-1] * 200, np.linspace(1300, 0, 200))
    work = [turn(40, 0, 900), coasting, rest(1400), turn(-40, 1400, 1300), unscrewing, rest()]
    assert story(*work) == ["tightening", "loosening"]


def test_real_bolts_are_one_record_each_and_the_weak_ones_are_not_lost():
    real = read_curves([shared("data/thread_wear/curves.csv.gz")], ReadOptions())
    found = Counter()
    for one in (one for n, one in enumerate(real) if n % 10 == 0 or one.torque_nm.max() < 1.0):
        records = cut(rest(), lines(one.torque_nm, one.angle_deg), rest(one.angle_deg[-1]), trigger_nm=1.0)
        found[one.torque_nm.max() >= 1.0, *("weak" if r.fault else r.operation for r in records)] += 1
    assert found.keys() == {(True, "tightening"), (False, "weak"), (False, "free run")}, found


samples = st.builds(lambda *pair: b"%g,%g\n" % pair, st.floats(-20, 20), st.floats(-1e6, 1e6))


@given(st.lists(st.one_of(samples, st.just(b"0,0\n" * 3), st.binary(max_size=6)), max_size=80).map(b"".join), st.data())
def test_any_bytes_in_any_chunks_give_the_same_bounded_curves(data, draw):
    size, small = draw.draw(st.integers(1, 40)), {"hold_samples": 2, "max_samples": 8}
    whole = cut(data, **small)
    chunked = cut(*(data[at : at + size] for at in range(0, len(data), size)), **small)
    for curve, same in zip(whole, chunked, strict=True):
        assert (curve.fault, curve.torque_nm.tolist()) == (same.fault, same.torque_nm.tolist())
        assert 0 < len(curve.torque_nm) == len(curve.angle_deg) <= 8 and np.isfinite(curve.angle_deg).all()
