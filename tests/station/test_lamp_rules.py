import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from lineside import config
from lineside.config.line import Line
from lineside.core.events import Ack, Alarm, AlarmEnded, Bypass, BypassEnded, Health, Idle, PartOpened, PartTimeout
from lineside.core.records import Curve, Outcome, Reading
from lineside.station.alarms import MAX_DETAILED
from lineside.synthetic.bolts import bolt as simulated_bolt
from tests.support.stations import SOURCES, Bench, curve, limits, reading

ACK = Ack(by="operator")
GOOD, BAD = reading(1.5), reading(3.0)


def test_dark_until_judged_and_again_when_idle():
    bench = Bench(limits("bore"))
    assert [bench.lamp(), bench.lamp(GOOD), bench.lamp(Idle())] == ["dark", "green", "dark"]


def test_red_stays_until_acknowledged_and_green_needs_a_good_record():
    bench = Bench(limits("bore"))
    assert [bench.lamp(BAD), bench.lamp(ACK), bench.lamp(BAD, GOOD), bench.lamp(ACK)] == ["red", "dark", "red", "green"]


def test_an_acknowledgement_clears_only_what_the_person_saw():
    bench = Bench(limits("bore"))
    bench.tell(*[BAD] * (3 * MAX_DETAILED))
    assert len(bench.station.status().latched) == MAX_DETAILED
    assert bench.lamp(Ack(by="operator", through=bench.seq - 1)) == "red"


def test_without_latching_only_the_same_source_clears_its_red():
    bench = Bench(limits("bore"), limits("tool", 35, 45), settings="latch = false")
    assert [bench.lamp(curve(50)), bench.lamp(GOOD), bench.lamp(curve(40))] == ["red", "red", "green"]


def test_without_latching_one_channel_does_not_clear_another():
    bench = Bench(*(limits("mux", more=f'channel = "{side}"') for side in ("left", "right")), settings="latch = false")
    assert bench.lamp(reading(3.0, "mux", "left"), reading(1.5, "mux", "right")) == "red"
    assert bench.lamp(reading(1.5, "mux", "left")) == "green"


def test_a_dead_source_flashes_beside_red_and_outranks_steady_yellow():
    bench = Bench(limits("bore", more='severity = "warn"'), limits("depth"))
    assert bench.lamp(BAD, reading(3.0, "depth")) == "red and yellow"
    assert bench.lamp(Health(device="bore", up=False, reason="unplugged")) == "red and flashing yellow"
    assert not bench.station.signals().ready
    assert bench.lamp(Health(device="bore", up=True), ACK) == "yellow"


def test_one_drift_is_one_alarm_and_ends_with_its_evidence():
    bench = Bench(limits("bore", more='severity = "warn"'))
    assert [bench.lamp(BAD, BAD, ACK, BAD), bench.lamp(GOOD)] == ["yellow", "green"]
    assert (len(bench.said(Alarm)), len(bench.said(AlarmEnded))) == (1, 1)


def test_a_drift_outlasts_a_changeover_until_acknowledged_and_returns_with_its_program():
    bench = Bench(limits("bore", more='severity = "warn"'))
    assert bench.lamp(reading(3.0, program="1"), reading(1.5, program="2")) == "yellow"
    assert [bench.lamp(ACK), bench.lamp(reading(3.0, program="1"))] == ["green", "yellow"]
    assert len(bench.said(Alarm)) == 1


def test_shadow_findings_are_flagged_and_count_for_nothing():
    bench = Bench(limits("bore", 0, 9), limits("bore", more="shadow = true"))
    verdict = bench.tell(BAD)
    assert (verdict.outcome, bench.lamp()) == ("ok", "green")
    assert [(f.outcome, f.shadow) for f in verdict.findings] == [("ok", False), ("nok", True)]
    assert [alarm.finding.shadow for alarm in bench.said(Alarm)] == [True]


@pytest.mark.parametrize("check", [limits("tool", 0, 99, "shadow = true"), '{ kind = "tightening", source = "tool" }'])
def test_recording_is_unjudged_without_latching_but_the_controller_still_counts(check):
    bench = Bench(check)
    assert (bench.tell(curve(controller=Outcome.OK)).outcome, bench.lamp()) == ("unjudged", "flashing yellow")
    assert not bench.station.status().latched
    assert bench.tell(curve(controller=Outcome.NOK)).outcome == "nok"


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (Curve(source="tool"), "empty"),
        (curve(torque_nm=np.full(50, 40.0)), "flat"),
        (curve(torque_nm=np.r_[np.nan, np.linspace(0, 40, 49)]), "not a number"),
        (curve(torque_nm=np.linspace(0, 40, 30)), "cut short"),
        (curve(fault="its curve never came"), "never came"),
        (reading(math.nan), "not a number"),
        (reading("ERR"), "not a number"),
        (reading(1.5, "depth", program="9"), "no limits for program 9"),
    ],
)
def test_what_cannot_be_judged_latches_flashing_yellow(record, cause):
    only_seven = '{ kind = "limits", source = "depth", programs."7" = { low = 1 } }'
    bench = Bench(limits("bore"), limits("tool", 35, 45), only_seven)
    verdict = bench.tell(GOOD, record)
    assert verdict.outcome == "unjudged"
    assert cause in verdict.reasons()
    assert bench.lamp(GOOD) == "flashing yellow"


def test_programs_have_their_own_limits_however_the_number_is_padded():
    bench = Bench(limits("bore", more='programs."7" = { low = 2.5, high = 3.5 }'))
    assert [bench.tell(reading(3.0, program=p)).outcome for p in ("7", "007", "8", "")] == ["ok", "ok", "nok", "nok"]


def test_a_loosening_reaches_no_check_and_does_not_latch():
    bench = Bench(limits("tool", 35, 45))
    assert [f.check for f in bench.tell(curve(-5, operation="loosening")).findings] == ["record"]
    assert bench.lamp(curve(40)) == "green"


VALUES = st.sampled_from([1.5, 1.5, 1.5, 3.0, math.nan])
NAMES = st.sampled_from(["", "A", "B"])
DEVICES = st.sampled_from(["bore", "depth", "journal"])
EVENTS = st.lists(
    st.builds(reading, VALUES, st.sampled_from(["bore", "depth"]), part=NAMES, fault=st.sampled_from(["", "", "lost"]))
    | st.builds(Health, device=DEVICES, up=st.booleans())
    | st.builds(PartOpened, part=NAMES, counter=st.none() | st.integers(0, 3))
    | st.sampled_from([ACK, Idle(), PartTimeout(), Bypass(by="lead", reason="trial", duration_s=60), BypassEnded()]),
    max_size=30,
)
SETTINGS = st.sampled_from(["", "latch = false", "expects = { bore = 1, depth = 1 }"])


@settings(max_examples=300)
@given(EVENTS, SETTINGS)
def test_no_sequence_of_events_gives_a_false_green(events, station_settings):
    bench = Bench(limits("bore"), limits("depth"), settings=station_settings)
    down, uncleared, latest_good = set(), set(), False
    for event in events:
        bench.tell(event)
        if isinstance(event, Reading):
            latest_good = event.values["value"] == 1.5 and not event.fault
            if "latch" in station_settings:
                uncleared.discard(event.source)
            if not latest_good:
                uncleared.add(event.source)
        elif isinstance(event, Health):
            (down.discard if event.up else down.add)(event.device)
        elif isinstance(event, Ack):
            uncleared.clear()
        elif isinstance(event, Idle):
            latest_good = False
        lamp = bench.station.lamp()
        if lamp.green:
            assert latest_good and not down and not uncleared
            assert lamp.words() == "green"
        assert not down or lamp.yellow == "flashing"


@given(EVENTS.filter(len), SETTINGS)
def test_batches_and_restarts_change_nothing(events, station_settings):
    if any(getattr(event, "counter", None) is not None for event in events):
        station_settings += '\nplc = "line"'

    def new():
        return Bench(limits("bore", more='severity = "warn"'), limits("depth"), settings=station_settings)

    whole, restarted = new(), new()
    whole.tell(*events)
    for event in events:
        restarted.tell(event)
        state, before, restarted = restarted.line.state(), restarted, new()
        restarted.line.restore(state)
        restarted.seq, restarted.notices = before.seq, before.notices
    assert restarted.notices == whole.notices
    assert restarted.line.state() == whole.line.state()


LEARNER = '{ kind = "pattern", source = "depth", baseline_parts = 50 }'


def test_another_sources_good_record_is_not_green_while_a_check_has_yet_to_learn():
    bench = Bench(limits("bore"), LEARNER)
    assert [bench.lamp(), bench.lamp(GOOD)] == ["dark", "flashing yellow"]
    assert bench.lamp(reading(1.0, "depth"), reading(math.nan, "depth"), ACK, GOOD) == "flashing yellow"


def test_a_reload_that_adds_or_silences_a_learning_check_shows_at_once():
    bench = Bench(limits("bore"))
    bench.tell(GOOD)
    bench = bench.then(limits("bore"), LEARNER)
    assert bench.lamp() == "flashing yellow"
    assert bench.then(limits("bore"), LEARNER.replace("}", ", shadow = true }")).lamp() == "green"


def test_a_new_name_for_a_station_or_a_check_loses_no_alarm_and_no_baseline():
    bench = Bench(limits("bore"), LEARNER)
    bench.tell(BAD, *(reading(value, "depth") for value in np.random.default_rng(0).normal(size=50).tolist()))
    bench = bench.then(limits("bore"), LEARNER.replace("}", ', name = "wear" }'), name="op20")
    assert (bench.tell(reading(0.0, "depth")).outcome, bench.lamp()) == ("ok", "red")


def test_latched_alarms_stay_few_behind_one_from_before_the_station_latched():
    bench = Bench(limits("bore"), settings="latch = false")
    bench.tell(BAD)
    bench = bench.then(limits("bore"))
    bench.tell(*[BAD] * (2 * MAX_DETAILED))
    assert len(bench.station.status().latched) == MAX_DETAILED


def test_an_acknowledgement_covers_exactly_the_alarms_that_it_lists_however_many_stand():
    bench = Bench(limits("bore"))
    bench.tell(*[BAD] * (3 * MAX_DETAILED))
    numbers = [alarm.number for alarm in bench.said(Alarm)]
    assert bench.lamp(Ack(by="operator", alarms=numbers[1:])) == "red"
    assert bench.station.status().latched_count == 1
    assert bench.lamp(Ack(by="operator", alarms=numbers[:1])) == "dark"


def test_two_alarms_of_one_record_are_acknowledged_apart():
    bench = Bench(limits("bore"), limits("depth"), settings="expects = { bore = 1, depth = 1 }")
    assert bench.lamp(GOOD, BAD) == "red and flashing yellow"
    missing, bad = bench.said(Alarm)
    assert (missing.seq, bench.lamp(Ack(by="operator", alarms=[missing.number]))) == (bad.seq, "red")


def test_a_red_survives_the_renaming_of_everything_and_a_spell_without_stations():
    bench = Bench(limits("bore"))
    bench.tell(BAD)
    renamed = bench.then(limits("depth"), name="op20")
    assert renamed.lamp(reading(1.5, "depth")) == "red"
    without_stations = Line(config.parse(SOURCES.encode(), Path("line.toml")))
    without_stations.restore(renamed.line.state())
    renamed.line = without_stations
    assert renamed.then(limits("bore")).lamp(GOOD) == "red"


def test_a_reload_that_takes_the_model_away_takes_the_green_away():
    taught = '{ kind = "tightening", source = "tool", model = "shipped:tightening.onnx" }'
    bench = Bench(taught)
    assert bench.lamp(replace(simulated_bolt(np.random.default_rng(0)), source="tool")) == "green"
    assert bench.then(taught).lamp() == "green"
    assert bench.then('{ kind = "tightening", source = "tool" }').lamp() == "dark"
