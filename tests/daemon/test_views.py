"""The figures and words of the page's views, made from journals without a daemon."""

from datetime import datetime

import numpy as np
import pytest
from msgspec.structs import replace

from lineside.core.errors import UserError
from lineside.core.events import Ack, PartOpened, Relearn
from lineside.core.records import Curve, Outcome, Reading
from lineside.core.status import JournalStatus, Status
from lineside.daemon.web.exports import file_name
from lineside.daemon.web.views import advice, filters, lists, live, part, rates, record, trends
from lineside.daemon.web.views.context import Query, ViewContext
from lineside.journal.reader import Journal
from lineside.journal.search import Search
from lineside.synthetic import bolts
from tests.support.journals import writing

SOURCES = """
sources.bore = { kind = "gauge", format = "mitutoyo", port = "bore" }
sources.tool = { kind = "open-protocol", host = "127.0.0.1" }
sources.mux = { kind = "gauge", format = "u-wave", port = "mux", channels = { a = 1, b = 2, c = 3, d = 4 } }
plcs.line = { kind = "modbus", host = "127.0.0.1", address = 0 }
"""
DRAWING = '{ kind = "limits", source = "bore", low = 11.95, high = 12.05 }'


def station(*checks, settings=""):
    return f"{SOURCES}\n[stations.op]\n{settings}\nchecks = [{', '.join(checks)}]"


def shown(journal, view, **query):
    """What a view makes of the journal that is being written, as if its stations were running."""
    config, stations = journal.line.config, journal.line.stations
    status = Status(
        box=config.box,
        config=config.sha256,
        time_s=journal.time_s,
        started_s=0,
        clock_set=True,
        seq=journal.seq,
        stations={name: stations[name].status() for name in config.stations},
        devices={},
        journal=JournalStatus(
            up=True, reason="", stored_seq=journal.seq, waiting=0, lost=0, size_bytes=0, free_bytes=0
        ),
        outcomes={},
    )
    with Journal(journal.data) as opened:
        context = ViewContext(Search(opened), config, status, stations["op"].standing_alarms())
        return view(context, Query({name: str(value) for name, value in query.items()}))


def measure(journal, values, source="bore", channel="value", **fields):
    return journal.tell("op", *(Reading(source=source, values={channel: float(one)}, **fields) for one in values))


def bores(count, mean=12.0, seed=0):
    return np.random.default_rng(seed).normal(mean, 0.005, count).round(4)


def index(chart, name):
    return next(float(said.words.split()[1]) for said in chart.indices if said.words.split()[0] == name)


def final_values(torque_nm, **fields):
    return Curve(source="tool", values={"torque_nm": torque_nm}, controller=Outcome.OK, **fields)


def test_the_chart_has_the_drawing_s_limits_and_no_others_also_just_after_a_reload(tmp_path):
    warning = '{ kind = "limits", source = "bore", low = 11.975, high = 12.025, severity = "warn" }'
    shadow = '{ kind = "limits", source = "bore", low = 11.99, high = 12.01, shadow = true }'
    with writing(tmp_path, station(warning, DRAWING, shadow)) as journal:
        measure(journal, values := bores(100))
        journal.configure(station(DRAWING, shadow, warning), "reload")
        for chart in (*shown(journal, live.panels, station="op").charts, *shown(journal, trends.trends).charts):
            assert [entry.words for entry in chart.legend] == [
                "Drawing 11.95 to 12.05",
                "Warning limits 11.975 to 12.025",
            ]
            assert index(chart, "Pp") == pytest.approx(0.1 / 6 / values.std(ddof=1), abs=0.005)
            assert set(chart.marks) == {"ok"}
        journal.configure(station(warning, shadow), "reload")
        assert not shown(journal, live.panels, station="op").charts[0].indices


@pytest.mark.parametrize(("first_mm", "lowest"), [(0.004, 0), (-0.001, -0.01)])
def test_no_control_limit_is_drawn_below_a_natural_zero(tmp_path, first_mm, lowest):
    checks = ['{ kind = "limits", source = "bore", high = 0.05 }']
    checks.append('{ kind = "spc", source = "bore", mean = 0.008, sigma = 0.006 }')
    with writing(tmp_path, station(*checks)) as journal:
        measure(journal, [first_mm, 0.01])
        [chart] = shown(journal, live.panels, station="op").charts
    assert chart.legend[-1].words == f"Control limits {lowest:.4f} to 0.0260"
    assert min(*chart.values, *(line.value for line in chart.lines)) == pytest.approx(lowest)


def test_a_part_s_reasons_use_a_device_s_title_and_leave_out_a_check_in_shadow(tmp_path):
    shadow = '{ kind = "limits", source = "bore", high = 12.01, shadow = true }'
    text = station(DRAWING, shadow, settings='plc = "line"\nexpects = { tool = 1, bore = 1 }')
    with writing(tmp_path, text.replace('"open-protocol",', '"open-protocol", title = "Left spindle",')) as journal:
        journal.tell("op", PartOpened(counter=1))
        measure(journal, [12.06])
        journal.tell("op", PartOpened(counter=2))
        [row] = shown(journal, lists.parts).rows
    assert [said.words for said in row.said] == [
        "The next part came with 1 of 1 from Left spindle missing",
        "Bore: value 12.06 is above the limit of 12.05",
    ]


def test_an_index_just_short_of_capable_is_not_rounded_up_to_it(tmp_path):
    values = bores(100)
    values = 12 + (values - values.mean()) / values.std(ddof=1) * 0.05 / 3 / 1.328
    with writing(tmp_path, station(DRAWING)) as journal:
        measure(journal, values)
        [chart] = shown(journal, live.panels, station="op").charts
    assert (chart.indices[-1].words, chart.indices[-1].tone) == ("Ppk 1.328", "warn")


def test_a_relearn_starts_the_chart_and_its_indices_anew_for_its_program_alone(tmp_path):
    with writing(tmp_path, station(DRAWING, '{ kind = "pattern", source = "bore" }')) as journal:
        measure(journal, bores(40), program="2")
        measure(journal, [*bores(400), *bores(20, 12.02)], program="1")
        [chart] = shown(journal, live.panels, station="op").charts
        assert 100 <= chart.drift_from <= 108
        journal.tell("op", Relearn(by="Ann", check=chart.relearn.check, program=chart.relearn.program))
        [chart] = shown(journal, live.panels, station="op").charts
        assert (chart.values, chart.drift_from, chart.indices) == ([], None, [])

        measure(journal, new := bores(40, 12.02, seed=1), program="1")
        [chart] = shown(journal, live.panels, station="op").charts
        first, second = shown(journal, trends.trends).charts
        assert chart.values == new.tolist() and (first.relearns_at, second.relearns_at) == ([420], [])
        for own in (chart, first):
            assert index(own, "Ppk") == pytest.approx((12.05 - new.mean()) / 3 / new.std(ddof=1), abs=0.005)


def test_each_channel_has_its_own_125_values_and_its_own_marks(tmp_path):
    checks = [f'{{ kind = "limits", source = "mux", channel = "{name}", high = 12.05 }}' for name in "abcd"]
    with writing(tmp_path, station(*checks)) as journal, journal.one_commit():
        for value in bores(130):
            for name in "abcd":
                measure(journal, [value], "mux", name)
        journal.tell("op", Reading(source="mux", values={"a": 12.050004, "b": 12.0}))
    charts = shown(journal, live.panels, station="op").charts
    assert [(len(chart.values), chart.marks[-1]) for chart in charts] == [
        (125, m) for m in ("nok", "other", "ok", "ok")
    ]
    assert all(chart.indices for chart in charts) and charts[0].latest.words == "Latest 12.050004"


def test_trends_page_through_programs_and_positions_each_with_its_own_limits(tmp_path):
    limits = '{ kind = "limits", source = "tool", high = 50, programs.2.positions.4 = { high = 30 } }'
    with writing(tmp_path, station(limits)) as journal:
        for program in ("001", "2"):
            journal.tell("op", *(final_values(20.0 + n, program=program, position=str(n)) for n in (1, 2, 3, 4)))
        first = shown(journal, trends.trends)
        rest = shown(journal, trends.trends, offset=first.next_offset)
    assert first.heading == "8 values: charts 1 to 6 of 8" and rest.next_offset is None
    assert [(chart.about, chart.values, chart.legend[0].words) for chart in rest.charts] == [
        ("program 2 · position 3", [23], "Drawing at most 50 Nm"),
        ("program 2 · position 4", [24], "Drawing at most 30 Nm"),
    ]


def test_a_long_selection_says_which_values_it_shows_and_claims_no_more_than_they_prove(tmp_path):
    with writing(tmp_path, station(DRAWING)) as journal:
        measure(journal, values := bores(1200))
        [newest], [spread] = (shown(journal, trends.trends, spread=spread).charts for spread in ("", "yes"))
        [picked] = shown(journal, trends.trends, outcome="ok").charts
    assert newest.values == values[-500:].tolist() and newest.notes[0] == "Of 1200 values, these are the newest 500."
    assert spread.values[0] == values[0] and [said.words.split()[0] for said in spread.indices] == ["Pp", "Ppk"]
    assert not picked.indices


def test_a_part_with_60_bolts_shows_its_first_bad_one_and_the_limits_of_its_day(tmp_path):
    limits, settings = '{ kind = "limits", source = "tool", high = 50 }', 'plc = "line"\nexpects = { tool = 60 }'
    with writing(tmp_path, station(limits, settings=settings)) as journal:
        visit = journal.tell("op", PartOpened(counter=1))
        bad = journal.tell("op", final_values(50.001))
        journal.tell("op", *[final_values(45.0)] * 58, PartOpened(counter=2))
        journal.tell("op", Ack(by="Ann", cause="one was missing"))
        journal.configure(station(limits.replace("50", "55"), settings=settings), "reload")
        found, one = shown(journal, part.part, visit=visit), shown(journal, record.record, seq=bad)
    [own] = found.visits
    assert [tile.state.words for tile in own.groups[0].tiles] == ["NOK", *["OK"] * 58]
    assert own.row.badge.words == "NOK" and "position 1: peak torque 50.001 Nm" in own.row.said[1].words
    assert "1 of 60" in own.row.said[0].words and "the PLC was told NOK" in own.row.values
    assert found.records[0].values.startswith("Peak torque 50.001 Nm (limits at most 50)")
    assert found.happenings[-1].said.words == "Ann acknowledged the alarm: one was missing"
    assert [value.limits for value in one.values if value.name == "Peak torque"] == ["at most 50 Nm"]


def test_rates_count_each_warned_bolt_and_follow_a_check_by_its_model_and_not_its_name(tmp_path):
    check = '{ kind = "tightening", source = "tool", model = "shipped:tightening.onnx", severity = "warn" }'
    rng = np.random.default_rng(0)

    def tighten(*faults):
        journal.tell("op", *(replace(bolts.bolt(rng, fault), source="tool") for fault in faults))

    with writing(tmp_path, station(check, DRAWING)) as journal:
        tighten(None, *["cross-thread"] * 6, None)
        measure(journal, [12.0])
        journal.configure(station(check.replace("{", '{ name = "wheel-bolt",')), "reload")
        tighten(None)
        found = shown(journal, rates.rates).checks
        [alarm] = shown(journal, lists.alarms).rows
        run = shown(journal, lists.records, **alarm.more.query)
    assert [(one.title, one.judged, one.objected, one.alarms) for one in found] == [
        ("Wheel bolt", 9, 6, 6),
        ("Bore: limits", 1, 0, 0),
    ]
    assert ["no longer in use" in one.about for one in found] == [False, True] and run.total == 6


def test_days_and_shifts_are_the_plant_s_also_when_the_clocks_change(tmp_path, in_berlin):
    shifts = 'shifts = { day = "06:00-22:00", night = "22:00-06:00" }'
    start_s = datetime(2027, 3, 27, 0, 30).timestamp()
    with writing(tmp_path, shifts + station(DRAWING), step_s=3600, start_s=start_s - 3600) as journal:
        measure(journal, [12.0] * (24 + 23 + 8))  # one an hour, until 7:30 on the day after the change

        def total(**query):
            return shown(journal, lists.parts, **query).total

        assert [total(period=name) for name in ("today", "yesterday", "week")] == [8, 23, 55]
        assert [total(period="shift"), total(period="shift-before"), total(shift="night")] == [2, 8, 6 + 7 + 8]
        assert total(period="yesterday", shift="night") == 5 + 2
        assert total(since="2027-03-28T01:00", until="2027-03-28T04:00") == 2
        assert total(since="2027-03-28", until="2027-03-28") == 23
        assert total(since="2027-03-28T08:00", until="2027-03-28T09:00", shift="night") == 0
        with pytest.raises(UserError, match="start must lie before the end"):
            shown(journal, filters.chosen, since="2027-03-29", until="2027-03-28T01:00")


@pytest.mark.parametrize(
    ("device", "reason", "words"),
    [
        ("bore", "cannot open /dev/ttyUSB0: Permission denied", "not allowed"),
        ("bore", "/dev/ttyUSB0 is gone: unplugged, or read by another program", "USB adapter"),
        ("tool", "the controller does not answer", "network cable"),
        ("line", "cannot connect to 127.0.0.1:502: No route to host", "network cable"),
        ("tool", "its fields are not in their places", "the device and its settings"),
    ],
)
def test_advice_fits_the_connection(tmp_path, device, reason, words):
    with writing(tmp_path, station(DRAWING)) as journal:
        assert words in advice.what_to_check(journal.line.config.devices()[device], reason)


def test_an_export_s_name_holds_nothing_that_could_break_its_header():
    name = file_name('Zelle "7"\r\n', "Früh · labelled ../x; y", ".csv")
    assert name.startswith("lineside-zelle-7-fruh-labelled-x-y-2") and name.endswith(".csv")
