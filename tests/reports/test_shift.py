"""The shift report's figures, against shifts that the test has scripted."""

import json
import random
import statistics
from collections import Counter
from datetime import date
from typing import get_args

import numpy as np
import pytest

from lineside.core import events
from lineside.core.errors import UserError
from lineside.journal.retention import Retention
from lineside.reports.part_record import record_sheet
from lineside.reports.printing.page import as_html
from lineside.reports.printing.text import as_text
from lineside.reports.shift import shift_sheet
from tests.support.journals import released
from tests.support.rig import lineside
from tests.support.shifts import HOUR, MINUTE, MONDAY, NIGHT_SETTINGS, assembly, local, plant_in, play_night
from tests.support.stations import bolt, loosening, reading

pytestmark = pytest.mark.usefixtures("in_berlin")

TUESDAY = date(2027, 1, 5)
LONE = """
shifts = {{ early = "06:00-14:00", late = "14:00-22:00", night = "22:00-06:00" }}
sources.bore = {{ kind = "gauge", format = "mitutoyo", port = "bore" }}
sources.tool = {{ kind = "open-protocol", host = "127.0.0.1" }}
[stations.op10]
checks = [{{ kind = "limits", source = "bore", low = 11.95, high = 12.05 }}, {checks}]
"""
LEARNER = '{ kind = "pattern", source = "bore", baseline_parts = 30 }'


@pytest.fixture
def night(tmp_path):
    with plant_in(tmp_path, assembly(settings=NIGHT_SETTINGS)) as plant:
        plant.sent = play_night(plant)
        yield plant


def station(plant, *arguments, **options):
    [only] = plant.report(*arguments, **options).stations
    return only


def lost_minutes(report):
    return {(lost.why, lost.name): lost.duration_s / MINUTE for lost in report.not_judging.reasons}


def test_every_figure_of_a_scripted_night_is_right(night):
    report = station(night)
    built = report.production
    # 40 + 2 + 35 + 30 good parts, one whose bad reading was cancelled, and five that were not good at first.
    assert (built.total.parts, built.total.first_pass, built.total.first_pass_yield) == (113, 108, 108 / 113)
    assert built.total.results == {"good": 108, "reworked": 2, "scrapped": 1, "released": 1, "rejected": 1}
    assert [(own.part_number, own.parts) for own in built.by_part_number] == [("HUB-100", 83), ("HUB-200", 30)]
    assert (built.repeat_visits, built.from_earlier_shifts) == (2, 1)
    assert (report.cancelled_readings, report.cancelled_after_rejection) == (1, 1)
    assert [(one.event.part, one.event.by) for one in report.decisions] == [
        ("SCRAPPED", "Operator"),
        ("RELEASED", "Engineer"),
    ]

    assert [(cause.words, cause.alarms) for cause in report.alarms.causes] == [
        ("Bore: limits, too high", 4),
        ("Nutrunner: rejected by the controller", 1),
        ("Bore: limits, too low", 1),
    ]
    waits_s = [30, 90, 600, 10, 20, local("2027-01-05T05:10:05") - local("2027-01-05T01:01")]
    assert report.alarms.median_to_acknowledge_s == statistics.median(waits_s)
    assert report.alarms.longest_to_acknowledge_s == max(waits_s)

    assert lost_minutes(report) == {
        ("stopped", ""): 30,
        ("device down", "bore"): 15,
        ("device down", "nutrunner"): 10,
        ("challenge overdue", ""): 10,
        ("challenge failed", ""): 15,
    }
    assert report.not_judging.duration_s == 75 * MINUTE
    assert [(run.state, run.got) for run in report.challenges] == [
        ("passed", "nok"),
        ("failed", "ok"),
        ("passed", "nok"),
    ]
    [bypass] = report.bypasses
    assert (bypass.duration_s, bypass.bypass.ended) == (10 * MINUTE, "ended early by Engineer")
    assert [(part.serial, part.result) for part in bypass.listed] == [("B-BAD", "rejected"), ("B-1", "good")]
    assert [change.differences[0].words for change in night.report().changes.items] == ["bore: high 12.05 → 12.5"]
    assert night.report().cautions == []


def test_capability_keeps_programs_positions_and_limits_apart(night):
    by_key = {(one.source, one.program, one.position, one.high): one for one in station(night).characteristics}
    assert len(by_key) == 7
    before = by_key["bore", "1", "1", 12.05]
    assert (before.count, before.outside) == (len(night.sent["before"]), 4)
    assert before.mean == pytest.approx(np.mean(night.sent["before"]), abs=1e-12)
    assert before.capability.ppk < 1 and "percentiles" in before.capability.method
    for key, values, low, high in [
        (("bore", "1", "1", 12.5), night.sent["after"], 11.95, 12.5),
        (("bore", "7", "1", 12.5), night.sent["rear"], 11.95, 12.5),
        (("nutrunner", "7", "1", 44), night.sent["first bolt"], 36, 44),
    ]:
        able, room = by_key[key].capability, min(np.mean(values) - low, high - np.mean(values))
        assert able.ppk == pytest.approx(room / 3 / statistics.stdev(values))
        assert able.cp == pytest.approx((high - low) / 6 / (np.abs(np.diff(values)).mean() / 1.128), rel=1e-3)


def test_limits_that_come_back_begin_a_third_series_and_warning_limits_are_no_drawing(tmp_path):
    warning = '{ kind = "limits", source = "bore", low = 11.99, high = 12.01, severity = "warn" }'
    with plant_in(tmp_path, assembly(checks=warning), "2027-01-04T22:00") as plant:
        for number, (high, comment) in enumerate([(12.05, ""), (12.05, "# a remark"), (12.5, ""), (12.05, "")]):
            plant.journal.configure(assembly(high, checks=warning) + comment, "reload")
            plant.wait(MINUTE).build(f"P{number}")
        bores = [one for one in station(plant).characteristics if one.source == "bore"]
    assert [(one.high, one.count, one.begins_with) for one in bores] == [
        (12.05, 2, ""),
        (12.5, 1, "new limits"),
        (12.05, 1, "new limits"),
    ]


def test_the_shifts_add_up_and_a_part_that_comes_back_stays_in_its_first(night):
    late, early = station(night, "late").production, station(night, "early", TUESDAY).production
    assert (late.total.parts, late.total.first_pass, late.total.results) == (2, 1, {"good": 1, "reworked": 1})
    assert early.total.parts == 1
    days = [station(night, "", day).production.total.parts for day in (MONDAY, TUESDAY)]
    assert sum(days) == 2 + 113 + 1


def test_a_part_counts_once_however_often_it_comes(tmp_path):
    with plant_in(tmp_path, start="2027-01-04T22:00") as plant:
        for _ in range(45):
            plant.wait(15 * MINUTE).build("ALWAYS")
        plant.build("")
        plant.build("")
        night, early = station(plant).production, station(plant, "early", TUESDAY).production
    assert (night.total.parts, night.repeat_visits, night.from_earlier_shifts) == (1, 30, 0)
    assert (early.total.parts, early.repeat_visits, early.from_earlier_shifts) == (2, 14, 1)


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_the_shifts_count_each_part_once_and_agree_with_its_record(tmp_path, seed):
    rng, latest_visits = random.Random(seed), {}
    with plant_in(tmp_path, start="2027-01-04T06:00") as plant:

        def arrive():
            serial = f"P{rng.randrange(40)}"
            latest_visits[serial] = plant.arrive(rng.choice([serial, serial.lower()]))

        def decide():
            serial = rng.choice(list(latest_visits))
            plant.decide(rng.choice(get_args(events.Fate)), serial, latest_visits[serial])

        slips = [
            plant.loosen,
            decide,
            lambda: plant.tell(events.Cancelled(source="bore", channel="value")),
            lambda: plant.tell(events.PartTimeout()),
            lambda: plant.tell(events.Ack(by="Ann")),
            lambda: plant.tell(
                rng.choice([events.Bypass(by="Ann", reason="r", duration_s=HOUR), events.BypassEnded()])
            ),
            lambda: plant.tighten(20, ok=False),
            lambda: plant.measure(12.2),
        ]
        for _ in range(70):
            plant.wait(15 * MINUTE)
            for step in (arrive, plant.tighten, plant.tighten, plant.measure):
                if step is arrive or rng.random() < 0.95:
                    step()
                while rng.random() < 0.15:
                    rng.choice(slips)()
        plant.tell(events.PartGone())
        reports = [plant.report(name) for name in ("early", "late", "night")]
        records = [plant.record(serial) for serial in latest_visits]
    counted = sum((Counter(report.stations[0].production.total.results) for report in reports), Counter())
    assert counted == Counter(record.results[0].result for record in records) and len(counted) > 3
    for sheet in (*map(shift_sheet, reports), *map(record_sheet, records[:8])):
        assert as_text(sheet) and as_html(sheet)


@pytest.mark.parametrize(
    ("fates", "result"),
    [
        ([], "rejected"),
        (["false alarm"], "false alarm"),
        (["reworked"], "marked reworked"),
        (["scrapped", "undecided"], "rejected"),
        (["released", "undecided"], "rejected"),
        (["scrapped", "released"], "released"),
        (["released", "false alarm"], "released"),
    ],
)
def test_a_decision_in_a_later_shift_shows_in_the_parts_own(tmp_path, fates, result):
    with plant_in(tmp_path, start="2027-01-05T05:59") as plant:
        visit = plant.build("P", 12.2)
        plant.wait(HOUR).build("NEXT")
        for fate in fates:
            plant.decide(fate, "P", visit)
        total, early = station(plant).production.total, station(plant, "early", TUESDAY)
    assert (total.results, total.first_pass) == ({result: 1}, 0)
    assert (early.production.total.results, len(early.decisions)) == ({"good": 1}, len(fates))


def test_a_bypass_over_the_change_of_shift_is_split_and_names_the_part_that_it_let_through(tmp_path):
    with plant_in(tmp_path, start="2027-01-04T21:00") as plant:
        old = plant.build("OLD", 12.2)
        plant.at("2027-01-04T21:45").build("HELD", 12.2)
        plant.at("2027-01-04T21:50").tell(events.Bypass(by="Ann", reason="trial", duration_s=30 * MINUTE))
        plant.decide("scrapped", "OLD", old)  # which was not built in the bypass
        plant.wait(MINUTE).build("LATE")
        bad = plant.at("2027-01-04T22:10").build("NIGHT", 12.2)
        plant.arrive("UNTOUCHED")
        plant.wait(MINUTE).arrive("HALF")
        plant.tighten()
        plant.at("2027-01-04T22:20").tell(events.BypassEnded())
        plant.tighten()
        plant.measure()
        plant.decide("scrapped", "NIGHT", bad)  # which still was
        plant.build("AFTER")
        [late], [night] = station(plant, "late").bypasses, station(plant).bypasses
    assert (late.duration_s, [part.serial for part in late.listed]) == (10 * MINUTE, ["LATE"])
    assert (late.held_at_its_start.serial, night.held_at_its_start) == ("HELD", None)
    assert (night.duration_s, night.bypass.ended, night.not_good) == (20 * MINUTE, "expired", 2)
    assert [part.serial for part in night.listed] == ["NIGHT", "UNTOUCHED", "HALF"]


def test_trouble_that_began_before_the_shift_counts_from_its_start_and_ends_with_its_cause(tmp_path):
    with plant_in(tmp_path, assembly(settings=NIGHT_SETTINGS), "2027-01-04T08:00") as plant:
        plant.health("nutrunner", up=False)
        plant.at("2027-01-04T09:00").journal.checkpoint("start")  # after which it is up, since nothing says otherwise
        plant.at("2027-01-04T15:00").tell(events.ChallengeDue())
        plant.health("bore", up=False)
        plant.at("2027-01-04T22:30").journal.configure(assembly(), "reload")  # no schedule any more
        plant.health("bore", up=False)
        plant.at("2027-01-04T23:00").tell(events.Ack(by="Ann"))
        plant.at("2027-01-05T01:00").journal.checkpoint("start")  # it was killed
        plant.health("bore", up=False)
        plant.at("2027-01-05T01:10").health("bore", up=True)
        running, copied = station(plant, now="2027-01-05T03:00"), station(plant, is_running=False)
        assert "not over" in plant.report(now="2027-01-05T03:00").cautions[0]
        assert lost_minutes(station(plant, "early"))["not started", ""] == 120
    assert lost_minutes(running) == {("challenge overdue", ""): 30, ("device down", "bore"): 70, ("killed", ""): 120}
    assert running.not_judging.duration_s == 190 * MINUTE
    assert lost_minutes(copied)["journal ends", ""] == 290


def test_a_device_that_is_down_stays_so_over_a_reload_unless_that_takes_it_away(tmp_path):
    torque = '{ kind = "limits", source = "tool", low = 30 }'
    with plant_in(tmp_path, LONE.format(checks=torque), "2027-01-04T22:00") as plant:
        plant.health("bore", up=False)
        plant.health("tool", up=False)
        plant.wait(HOUR).journal.configure(LONE.format(checks=""), "reload")  # format 1 says no more after this
        plant.wait(HOUR).health("bore", up=True)
        assert lost_minutes(station(plant)) == {("device down", "bore"): 120, ("device down", "tool"): 60}
        plant.journal.configure(LONE.format(checks="").replace("op10", "op20"), "reload")
        assert [one.station for one in plant.report().stations] == ["op10", "op20"]
        assert station(plant, "early", TUESDAY).station == "op20"
        assert not station(plant, "early", TUESDAY).not_judging.reasons


def test_a_night_that_a_box_without_a_clock_slept_through_is_not_taken_for_judged(tmp_path):
    with plant_in(tmp_path) as plant:
        plant.at("2027-01-04T21:00").journal.checkpoint("stop")
        plant.journal.clock_set = False  # it wakes up with the time at which it was switched off
        plant.wait(5).journal.checkpoint("start")
        plant.build("FIRST")
        plant.journal.clock_set = True
        plant.at("2027-01-05T06:30").build("SECOND")
        assert lost_minutes(station(plant)) == {("clock set", ""): 480}
        assert "clock was not set" in plant.report("late").cautions[0]


def test_learning_is_time_not_judging_and_relearning_ends_a_series(tmp_path):
    rng = np.random.default_rng(0)
    with plant_in(tmp_path, LONE.format(checks=LEARNER), "2027-01-04T21:50") as plant:

        def measure_until_judged():
            while True:
                plant.wait(MINUTE).measure(round(rng.normal(12, 0.005), 4))
                if plant.journal.line.stations["op10"].lamp().yellow != "flashing":
                    return plant.journal.time_s

        first_s = measure_until_judged() - local("2027-01-04T22:00")
        plant.at("2027-01-05T02:00").tell(events.Relearn(by="Ann", reason="new tool"))
        second_s = measure_until_judged() - local("2027-01-05T02:00")
        report, late = station(plant), station(plant, "late").production.total
    assert min(first_s, second_s) > 15 * MINUTE
    assert lost_minutes(report) == {("learning", "pattern:bore"): (first_s + second_s) / MINUTE}
    assert [one.begins_with for one in report.characteristics] == ["", "relearning"]
    total = report.production.total
    assert (total.first_pass_yield, total.parts - total.not_fully_judged) == (1, 2)
    assert (late.parts, late.first_pass_yield) == (9, None)


def test_without_parts_each_record_counts_but_no_loosening_challenge_or_cancelled_reading(tmp_path):
    torque = '{ kind = "limits", source = "tool", low = 30, high = 50 }'
    with plant_in(tmp_path, LONE.format(checks=torque), "2027-01-04T22:00") as plant:
        plant.tell(bolt(), loosening(), bolt(ok=False), reading(12.0))
        plant.tell(reading(13.0), events.Cancelled(source="bore", channel="value"))
        plant.tell(events.ChallengeStarted(by="Ann", expected="nok"), reading(14.0))
        plant.decide("scrapped", "", plant.tell(reading(12.06)))
        plant.tell(reading(99.0, fault="the line was garbled"))
        plant.tell(events.ChallengeStarted(by="Ann", expected="ok"), events.ChallengeCancelled(by="Bo"))
        plant.tell(events.ChallengeStarted(by="Ann", expected="ok"))
        report = station(plant)
    assert report.production.total.results == {"good": 2, "rejected": 1, "scrapped": 1, "held": 1}
    assert [(one.count, one.most) for one in report.characteristics] == [(2, 12.06), (2, 40)]
    assert [run.state for run in report.challenges] == ["passed", "called off", "waiting"]
    assert report.not_judging.duration_s == 0


@pytest.mark.parametrize(("saturday", "hours"), [(date(2027, 3, 27), 7), (date(2027, 10, 30), 9)])
def test_the_night_in_which_the_clocks_change_has_all_its_parts(tmp_path, saturday, hours):
    with plant_in(tmp_path, start=f"{saturday}T20:30") as plant:
        for number in range(12):
            plant.wait(HOUR).build(f"P{number}")
        report = plant.report(day=saturday)
    assert report.stations[0].production.total.parts == hours
    assert f"Sat 22:00 to Sun 06:00 ({hours} h)" in as_text(shift_sheet(report))


def test_a_shift_that_retention_has_thinned_says_so(tmp_path):
    with plant_in(tmp_path, start="2027-01-04T23:00") as plant:
        for day in range(5):
            plant.build(f"P{day}")
            plant.wait(24 * HOUR).journal.checkpoint("start")
        list(plant.journal.store.sweep(Retention(keep_days=1, now_s=plant.journal.time_s, sent_seq=10**6)))
        assert "The figures may be incomplete" in plant.report().cautions[0]
        assert plant.report(day=date(2027, 1, 8)).cautions == []


def test_users_text_stays_text(tmp_path):
    nasty = "</style><img src=x>\x1b[2J\n=1+1"
    with plant_in(tmp_path, assembly().replace("night", '"</style><b>"'), "2027-01-04T23:00") as plant:
        plant.tell(events.Bypass(by=nasty, reason=nasty, duration_s=60))
        plant.decide("released", nasty, plant.build(nasty, 12.2), nasty, nasty)
        sheet = shift_sheet(plant.report("</style><b>"))
    page, text = as_html(sheet), as_text(sheet)
    assert (page.count("</style>"), "<img" in page, "&lt;img src=x&gt;" in page) == (1, False, True)
    assert "\x1b" not in text and "\n=1+1" not in text


def test_the_command_chooses_the_shift_and_the_form(night):
    config, out = night.journal.data.parent / "line.toml", night.journal.data.parent / "night.html"
    figures = json.loads(lineside("report", config, "--date", MONDAY, "--shift", "Night", "--json").stdout)
    assert figures["shift"]["since_s"] == local("2027-01-04T22:00")
    assert lineside("report", "shift", night.journal.data, "--date", MONDAY).stdout.startswith("Shift report: whole")
    lineside("report", night.journal.data, "--date", MONDAY, "--shift", "night", "--out", out)
    assert "Signature" in out.read_text()
    latest, last = (json.loads(lineside("report", config, "--json", *more).stdout) for more in ([], ["--last"]))
    assert last["shift"]["until_s"] <= latest["shift"]["since_s"] <= latest["made_s"] < latest["shift"]["until_s"]
    for arguments, cause in [
        (["--shift", "nigt"], "Did you mean 'night'"),
        (["--date", "4.1.2027"], "write it like"),
        (["--out", config], "this is what is being read"),
        (["--out", out.with_suffix(".pdf")], "print that to PDF"),
    ]:
        assert cause in lineside("report", config, *arguments, status=2).stderr
    with pytest.raises(UserError, match="Did you mean 'op10'"):
        night.report(station="op1")


def test_a_journal_of_format_1_gives_a_report_and_stays_as_it_is(tmp_path):
    data = released("format-1", tmp_path)
    before = (data / "journal.sqlite3").read_bytes()
    figures = json.loads(lineside("report", data, "--date", "2027-01-02", "--json").stdout)
    by_station = {one["station"]: one for one in figures["stations"]}
    assert by_station["wheel-bolts"]["production"]["total"]["results"] == {"rejected": 1}
    assert by_station["bore"]["production"]["total"]["parts"] == 117
    assert [one["count"] for one in by_station["bore"]["characteristics"]] == [20, 97]
    assert by_station["clusters"]["bypasses"][0]["parts"] > 0
    assert (data / "journal.sqlite3").read_bytes() == before


def test_the_sheet_warns_of_parts_that_a_bypass_let_through(night):
    assert "may have left in a bypass" in as_text(shift_sheet(night.report()))
    assert "may have left" not in as_text(shift_sheet(night.report("late")))


def test_a_device_that_connects_after_a_start_was_not_down_unless_it_takes_long(tmp_path):
    with plant_in(tmp_path, start="2027-01-04T23:00") as plant:
        for device in ("bore", "nutrunner", "line"):
            plant.health(device, up=False)
        plant.wait(1).health("bore", up=True)
        plant.wait(2).health("line", up=True)
        plant.wait(57).health("nutrunner", up=True)
        lost = lost_minutes(station(plant))
        assert "23:00 to 23:00" not in as_text(shift_sheet(plant.report()))
    assert lost == {("not started", ""): 60, ("connecting", ""): 3 / MINUTE, ("device down", "nutrunner"): 1}
