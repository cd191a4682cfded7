import json

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from lineside.checks.spc.chance import by_chance
from lineside.checks.spc.study import study
from lineside.cli import main
from lineside.core.events import Cancelled, ChallengeStarted
from lineside.core.records import Curve, Outcome, Reading
from tests.support import needs
from tests.support.journals import two_stations, writing
from tests.support.needs import shared
from tests.support.stations import curve


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*args, status=0):
    done = CliRunner().invoke(main, ["chart", *map(str, args)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def charts(*args):
    return [json.loads(line) for line in run(*args, "--json").stdout.splitlines()]


def save(path, header, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [[header], *rows]))
    return path


@pytest.mark.parametrize(
    "options", ["--subgroup-column sample --baseline-column trial", "--channel Diameter --subgroup 5 --baseline 25"]
)
def test_piston_rings_print_the_published_figures(options, tmp_path):
    text = run(shared("data/spc_qcc/pistonrings.csv"), *options.split(), "--low", 73.95, "--high", 74.05).stdout
    for figure in ("LCL 73.988048", "UCL 74.014304", "UCL 0.04812533", "0.009785039", "1.703", "1.663", "point 37"):
        assert figure in text
    assert (tmp_path / "pistonrings.chart.html").read_text().count("<figure>") == 4


def test_subgroups_may_be_rows_runs_or_counted(tmp_path):
    values = np.random.default_rng(0).normal(size=(30, 3))
    long = save(
        tmp_path / "long.csv", "lot,value", [("" if k else n, v) for n in range(30) for k, v in enumerate(values[n])]
    )
    (counted,), (by_column,) = charts(long, "--subgroup", 3), charts(long, "--subgroup-column", "lot")
    (wide,) = charts(
        save(tmp_path / "wide.csv", "a,b,c", values), *["--channel", "a", "--channel", "b", "--channel", "c"]
    )
    assert counted["location"] == by_column["location"] == wide["location"]
    assert counted["sigma"] == pytest.approx(np.ptp(values, axis=1).mean() / 1.693)
    assert charts(long, "--subgroup", 10)[0]["kind"] == "xbar-s"


def test_programs_are_never_pooled_and_text_stays_text(tmp_path):
    name = "<script>\x1b[2J"
    rows = [row for n in range(30) for row in ((name, 12 + n % 2), ("07" if n % 2 else "7", 16 + n % 2))]
    path = save(tmp_path / "a.csv", "program,value", [*rows, ("9", 1), (name, "ERR")])
    first, second, lone = charts(path)
    assert (first["mean"], first["missing"], second["mean"], second["points"]) == (12.5, 1, 16.5, 30)
    assert "two numbers" in lone["error"]
    assert [chart["program"] for chart in charts(path, "--program", "007")] == ["7"]
    assert "\x1b" not in run(path).stdout and "<script>" not in (tmp_path / "a.chart.html").read_text()


def test_rules_are_switched_on_singly_against_given_limits(tmp_path):
    path = save(tmp_path / "a.csv", "value", [[0.5]] * 9 + [[-4]])
    (chart,) = charts(path, "--mean", 0, "--sigma", 1, "--rules", "2")
    assert [(s["point"], s["rules"], s["spread"]) for s in chart["signals"]] == [(9, [2], False), (10, [], True)]


def test_a_journal_brings_each_programs_drawing_limits(tmp_path):
    with writing(tmp_path, two_stations()) as journal:
        for program, mean in (("", 12), ("7", 16)):
            values = [{"value": mean + n % 2 / 100} for n in range(20)]
            journal.tell("op10", *(Reading(source="bore", program=program, values=v) for v in values))
    found = charts(journal.data)
    assert [(c["source"], c["low"], c["high"]) for c in found] == [("bore", 11.95, 12.05), ("bore", 15.95, 16.05)]
    assert found[1]["capability"]["cp"] == pytest.approx(0.1 / (6 * 0.01 / 1.128))
    assert [c["points"] for c in charts(journal.data, "--since", "2027-01-02T00:31Z")] == [10]


def test_curves_are_charted_by_their_peak(tmp_path):
    rows = [(bolt, n, n * (1 + bolt % 2)) for bolt in range(4) for n in range(10)]
    (chart,) = charts(save(tmp_path / "a.csv", "id,angle_deg,torque_nm", rows))
    assert (chart["channel"], chart["mean"]) == ("peak_torque_nm", 13.5)


def test_a_long_series_makes_a_small_page(tmp_path):
    run(save(tmp_path / "a.csv", "value", np.random.default_rng(0).normal(size=(100_000, 1))), "--rules", "all")
    assert (tmp_path / "a.chart.html").stat().st_size < 200_000


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ("", "--channel"),
        ("--channel c", "no column 'c'"),
        ("--channel b", "do not vary"),
        ("--channel a --low 2 --high 1", "below"),
        ("--channel a --rules 9", "1 to 8"),
        ("--channel a --sigma nan", "finite"),
        ("--channel a --kind xbar-r", "--subgroup"),
        ("--channel a --baseline 7-9", "no number"),
        ("--channel a --program 3", "program '3'"),
        ("--channel a --out a.csv", ".html"),
    ],
)
def test_refusals(tmp_path, options, why):
    assert why in run(save(tmp_path / "a.csv", "a,b", [(1, 5), (2, 5), (4, 5)]), *options.split(), status=2).output


def bores(tmp_path, values):
    return save(tmp_path / "bores.csv", "id,bore [mm]", [(f"SN{n}", value) for n, value in enumerate(values)])


def normal(mean=12.0, sigma=0.005, count=500):
    return np.random.default_rng(3).normal(mean, sigma, count).round(4)


@pytest.mark.parametrize(
    ("values", "level", "words"),
    [
        (normal(), "good", ["Capable and steady", "11.95 to 12.05 mm", "a few are expected"]),
        (normal(12.02, 0.02), "bad", ["values are outside the drawing's limits", "reaches past a limit"]),
        ([*normal(), 12.050001], "bad", ["1 of 501 values is outside"]),
        (normal(12.0, 0.014, 100), "doubt", ["too little room"]),
        (normal() + 0.008 * (np.arange(500) > 250), "doubt", ["Not steady"]),
        (normal(count=10), "doubt", ["too few values"]),
        ([*normal(), "ERR"], "doubt", ["as far as it was measured", "1 more is missing"]),
        (11.99 + np.random.default_rng(0).exponential(0.004, 500), "good", ["skewed", "ISO 22514"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) and isinstance(value[0], str) else "",
)
def test_a_chart_opens_with_a_verdict(tmp_path, values, level, words):
    (chart,) = charts(bores(tmp_path, values), "--low", 11.95, "--high", 12.05)
    said = " ".join([chart["verdict"]["headline"], *chart["verdict"]["reasons"]])
    assert chart["verdict"]["level"] == level and all(word in said for word in words), said
    page = (tmp_path / "bores.chart.html").read_text()
    assert page.index('class="verdict"') < page.index("<figure>")


@pytest.mark.parametrize(("size", "rules"), [(1, [1]), (1, range(1, 9)), (5, [1, 2, 5])])
@pytest.mark.parametrize("draw", ["normal", "exponential"])
def test_a_steady_process_gives_the_signals_that_chance_is_said_to(draw, size, rules):
    rng, starts = np.random.default_rng(1), np.arange(0, 300 * size, size)
    runs = [getattr(rng, draw)(size=300 * size) for _ in range(40)]
    studies = [study(values, starts, np.ones(300, bool), rules=list(rules)) for values in runs]
    pairs = [(by_chance(one, values), one.signals().sum()) for one, values in zip(studies, runs, strict=True)]
    assert np.mean([chance.expected for chance, _ in pairs]) == pytest.approx(np.mean([n for _, n in pairs]), rel=0.25)
    assert sum(not chance.explains(signals) for chance, signals in pairs) <= 3


def test_the_page_shows_the_parts_outside_the_drawing_and_is_legible_on_a_phone(tmp_path):
    run(bores(tmp_path, [*normal(count=100), 12.0500004, 11.9]), "--low", 11.95, "--high", 12.05)
    with sync_playwright() as playwright:
        offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=needs.program("chromium"), args=offline)
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.goto((tmp_path / "bores.chart.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        boxes = [text.bounding_box() for text in page.locator("svg text:visible:not([transform])").all()]
        assert all(box["height"] >= 12 and 0 <= box["x"] <= 360 - box["width"] for box in boxes) and len(boxes) > 20
        red = page.locator("figure").first.locator("[style*='stroke:var(--red)']")
        assert red.count() == 3 and red.last.locator("title").all_text_contents() == [
            "SN100: 12.0500004",
            "SN101: 11.9",
        ]
        assert page.locator("table").first.inner_text().count("too ") == 2
        browser.close()


@pytest.fixture
def busy_journal(tmp_path):
    """Two positions of a bolt, with what must not be on their charts."""
    with writing(tmp_path, two_stations()) as journal:
        for n in range(6):
            journal.tell("op10", Reading(source="bore", values={"value": 12 + n / 1000}, units={"value": "mm"}))
            for position, torque in (("1", 40), ("2", 60)):
                journal.tell("op20", curve(torque + n % 2, source="nutrunner", position=position, program="3"))
        journal.tell("op10", Reading(source="bore", values={"value": 12.04}, units={"value": "mm"}))
        journal.tell("op10", Cancelled(source="bore", channel="value"))
        journal.tell("op10", ChallengeStarted(by="Ann", expected="nok"))
        journal.tell("op10", Reading(source="bore", values={"value": 13.0}, units={"value": "mm"}))
        journal.tell("op10", Reading(source="bore", fault="the gauge did not answer"))
        journal.tell("op20", curve(-5, source="nutrunner", operation="loosening", program="99"))
        aborted = {"controller": Outcome.NOK, "fault": "its curve never came", "values": {"torque_nm": 2.0}}
        journal.tell("op20", Curve(source="nutrunner", position="2", program="3", **aborted))
    return tmp_path / "line.toml"


@pytest.mark.parametrize("exported", ["", "--decimal point", "--decimal comma"])
def test_a_journal_or_its_export_is_charted_by_position_without_what_says_nothing(busy_journal, tmp_path, exported):
    path = busy_journal
    if exported:
        path = tmp_path / "all.csv"
        CliRunner().invoke(main, ["export", str(busy_journal), "--out", str(path), *exported.split()])
    (bore,) = charts(path, "--source", "bore")
    assert (bore["mean"], bore["unit"]) == (pytest.approx(12.0025), "mm")
    assert bore["left_out"] == {"cancelled by the operator": 1, "of a challenge part": 1, "faulty or unreadable": 1}
    first, second = charts(path, "--source", "nutrunner")
    assert [(c["program"], c["position"], c["values"]) for c in (first, second)] == [("3", "1", 6), ("3", "2", 7)]
    assert "on no chart: 1 loosening" in first["notes"][0]
    assert [c["position"] for c in charts(path, "--source", "nutrunner", "--position", "02")] == ["2"]
    assert "pick one with --source" in run(path, status=2).output


def test_our_own_dfq_is_charted_with_its_limits(busy_journal, tmp_path):
    CliRunner().invoke(main, ["export", str(busy_journal), "--out", "all.dfq"])
    (bore,) = charts("all.dfq", "--source", "bore")
    assert (bore["mean"], bore["low"], bore["high"], bore["program"]) == (pytest.approx(12.0025), 11.95, 12.05, "")


def test_an_empty_column_is_no_rival_for_the_channel(tmp_path):
    (chart,) = charts(save(tmp_path / "a.csv", "spare,bore,note,note", [("", 1.5, "a", "b"), ("", 2.5, "c", "d")]))
    assert (chart["channel"], chart["mean"]) == ("bore", 2)


def two_levels(tmp_path, column, labels):
    noise = np.random.default_rng(0).normal(size=60).round(2)
    return save(tmp_path / "a.csv", f"{column},value", [(labels(n), 45 - 20 * (n % 2) + noise[n]) for n in range(60)])


def test_each_pset_has_its_own_chart(tmp_path):
    found = charts(two_levels(tmp_path, "Pset", lambda n: 1 + n % 2))
    assert [(one["program"], round(one["mean"])) for one in found] == [("1", 45), ("2", 25)]


def test_values_of_two_spindles_are_not_called_steady(tmp_path):
    path = two_levels(tmp_path, "Spindle", lambda n: 1 + n % 2)
    (mixed,) = charts(path)
    assert mixed["verdict"]["level"] == "doubt" and "--column position='Spindle'" in mixed["verdict"]["reasons"][0]
    assert [one["verdict"]["headline"] for one in charts(path, "--column", "position=Spindle")] == ["Steady"] * 2
    (unrelated,) = charts(two_levels(tmp_path, "Operator", lambda n: "ABC"[n % 3]))
    assert "far apart" not in str(unrelated["verdict"])


def test_a_formula_is_blamed_only_where_it_may_be_the_cause(tmp_path):
    path = save(tmp_path / "a.csv", "id,value", [(n, "x", "1.5") for n in range(5)])
    assert "do not fit the header" in run(path, status=2).output
