"""What a section's captions say, curves that are saved section by section, and sections out of time order."""

from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineside.core.records import Outcome
from tests.support.tables import read_in_pieces, readings, save, values


def samples(peak_nm, row="{angle},{torque}\n", steps=range(21)):
    return "".join(row.format(time=n / 10, angle=n * 10, torque=peak_nm * n / 20) for n in steps)


def peaks(curves):
    return [(curve.id, len(curve.torque_nm), round(curve.torque_nm.max(), 6), curve.fault) for curve in curves]


@pytest.mark.parametrize("piece_chars", [90, 100_000])
@pytest.mark.parametrize(
    "captions",
    [
        "Result ID,{id}\nPset,{pset}\nStatus,{result}\nAngle,Torque\n@\n",
        "# id: {id}\n# program: {pset}\n# result: {result}\nAngle,Torque\n@",
        "Tightening {id}\nProgram {pset}\nAngle,Torque\n@Result,{result}\n\n",
        "Cycle:,{id},Pset:,{pset}\nFinal torque:,3.5\nResult:,{result}\n\nAngle,Torque\ndeg,Nm\n@",
        "Result ID,Pset,Status\n{id},{pset},{result}\nAngle,Torque\n@\n",
    ],
)
def test_each_section_is_a_curve_with_what_its_captions_say(tmp_path, monkeypatch, captions, piece_chars):
    read_in_pieces(monkeypatch, piece_chars)
    bolts = [(71, 1, "OK", 40), (72, 2, "NOK", 8), (73, 1, "OK", 41), (74, 1, "NOK", 9)]
    text = "".join(captions.format(id=i, pset=p, result=r).replace("@", samples(peak)) for i, p, r, peak in bolts)
    found = readings(save(tmp_path, text))
    assert peaks(found) == [(str(i), 21, peak, "") for i, _, _, peak in bolts]
    assert [(curve.program, curve.controller) for curve in found] == [(str(p), r.lower()) for _, p, r, _ in bolts]


@pytest.mark.parametrize("empty", range(3))
@pytest.mark.parametrize(
    "form", ["Cycle,{0}\nStatus,{1}\nAngle,Torque\n{2}\n", "Status,{1}\nID,{0}\nAngle,Torque\n{2}"]
)
def test_a_section_without_samples_is_a_record_and_lends_nothing_to_its_neighbours(tmp_path, form, empty):
    text = "".join(form.format(n, *(("NOK", "") if n == empty else ("OK", samples(40)))) for n in range(3))
    found = [(curve.id, curve.controller, len(curve.torque_nm)) for curve in readings(save(tmp_path, text))]
    assert found == [(str(n), "nok", 0) if n == empty else (str(n), "ok", 21) for n in range(3)]


@pytest.mark.parametrize("between", ["\n", "Angle,Torque\n", "Next bolt\nAngle,Torque\n"])
def test_curves_without_ids_are_numbered(tmp_path, between):
    found = readings(save(tmp_path, "Angle,Torque\n" + samples(40) + between + samples(8), "line.csv"))
    assert peaks(found) == [("line-1", 21, 40, ""), ("line-2", 21, 8, "")]


def test_a_curve_that_was_turned_back_to_its_start_ends_with_its_section(tmp_path):
    there_and_back = "Angle,Torque\n" + samples(40, steps=[*range(21), *range(19, -1, -1)])
    assert [len(curve.torque_nm) for curve in readings(save(tmp_path, there_and_back * 2))] == [41, 41]


@pytest.mark.parametrize(
    "text",
    [
        "Result ID,7\nAngle,Torque\n" + samples(40),
        "Angle,Torque\n" + samples(40, steps=range(9)) + "\nPage 2\nAngle,Torque\n" + samples(40, steps=range(9, 21)),
        "Step 1\nAngle,Torque\n"
        + samples(5, steps=range(10))
        + "Step 2\nAngle,Torque\n"
        + samples(80, steps=range(11)),
        "Angle,Torque\n\n" + samples(40, "{angle},{torque}\n\n", steps=[0, 3, 0, *range(3, 21)]),
        "Torque unit,Ncm\nAngle,Torque\n" + samples(4000),
    ],
    ids=["title", "pages", "steps", "double-spaced", "unit in the title"],
)
def test_one_curve_stays_whole_and_is_named_after_its_file(tmp_path, text):
    assert peaks(readings(save(tmp_path, text, "bolt.csv"))) == [("bolt", 21, 40, "")]


def test_curves_that_may_have_run_together_are_pointed_out(tmp_path, caplog):
    readings(save(tmp_path, "Angle,Torque\n" + samples(40) * 2))
    assert "line 23: the angle jumps" in caplog.text
    readings(save(tmp_path, "Angle,Torque\n" + samples(40) + "Angle,Torque\n210,0\n220,1\n"))
    assert "line 24: the angle runs on" in caplog.text


def test_a_captions_verdict_holds_only_for_a_curve_that_is_its_whole_section(tmp_path):
    def section(*ids):
        return "Status,NOK\nid,Angle,Torque\n" + "".join(samples(40, f"{n},{{angle}},{{torque}}\n") for n in ids)

    found = readings(save(tmp_path, section(1, 2) + section(3)))
    assert [curve.controller for curve in found] == [None, None, Outcome.NOK]


def test_curves_are_put_in_the_order_of_their_captions_times(tmp_path):
    text = "".join(f"Curve {n}\nDate,2025-03-14\nTime,08:0{n}\nAngle,Torque\n" + samples(40) for n in (3, 2, 1))
    assert [curve.id for curve in readings(save(tmp_path, text))] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("text", "programs"),
    [
        ("Program 1|nr,value|1,45.1|2,45.2||Program 2|nr,value|3,25.1|nr,value|4,25.2", ["1", "1", "2", "2"]),
        ("Program: Wheel|nr,value|1,45.1|Program: Hub|2,25.1", ["Wheel", "Hub"]),
        ("Pset,1|nr,value|1,45.1|Pset,2|nr,value|Pset,3|nr,value|2,25.1", ["1", "3"]),
        ("nr,value|Pset,4|1,45.1|2,45.2|Pset,5|3,25.1", ["4", "4", "5"]),
        ("Program,housing.prg|nr,value|1,45.1|2,45.2", ["", ""]),
        ("Program overview|nr,value|1,45.1|2,45.2", ["", ""]),
    ],
)
def test_a_caption_names_the_program_of_the_rows_below_it(tmp_path, text, programs):
    assert [record.program for record in readings(save(tmp_path, text.replace("|", "\n") + "\n"))] == programs


def dated_row(number):
    return f"{datetime(2025, 3, 14) + timedelta(minutes=37 * number):%d.%m.%Y %H:%M},{number}.5\n"


@given(st.permutations(range(4)), st.integers(2, 9), st.booleans(), st.sampled_from(["Shift\ntime,value\n", "\n"]))
def test_sections_in_any_order_give_their_rows_in_time_order(tmp_path, order, size, newest_first, between):
    sections = [range(size * n, size * (n + 1))[:: -1 if newest_first else 1] for n in order]
    text = "time,value\n" + between.join("".join(map(dated_row, rows)) for rows in sections)
    assert values(save(tmp_path, text)) == [n + 0.5 for n in range(4 * size)]


@pytest.mark.parametrize("between", ["", "time,value\n"])
def test_joined_exports_that_each_run_newest_first_are_put_in_order(tmp_path, monkeypatch, between):
    read_in_pieces(monkeypatch, 500)
    exports = ["".join(map(dated_row, reversed(range(start, start + 100)))) for start in (0, 100, 200)]
    assert values(save(tmp_path, "time,value\n" + between.join(exports))) == [n + 0.5 for n in range(300)]


def test_a_clock_that_was_set_back_mixes_no_rows_up(tmp_path):
    minutes = [*range(10), *range(8, 20)]
    rows = [f"2025-10-26 02:{minute:02},{n}.5\n" for n, minute in enumerate(minutes)]
    for written in (rows, rows[::-1]):
        assert values(save(tmp_path, "time,value\n" + "".join(written))) == [n + 0.5 for n in range(22)]


def test_sections_are_put_in_the_order_of_their_captions_dates(tmp_path):
    text = "".join(f"Date,2025-03-{day}\nnr,value\n1,{day}.1\n2,{day}.2\n" for day in (16, 15, 14))
    assert values(save(tmp_path, text)) == [14.1, 14.2, 15.1, 15.2, 16.1, 16.2]


@pytest.mark.parametrize("form", ["%Y%m%d_%H%M%S", "%Y%m%d%H%M%S", "%a %d %B %Y %H:%M"])
def test_a_column_that_is_called_a_time_may_have_other_forms(tmp_path, form):
    rows = [f"{datetime(2025, 3, 14 + n, 8):{form}},{n}.5\n" for n in (2, 1, 0)]
    assert values(save(tmp_path, "Timestamp,value\n" + "".join(rows))) == [0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,value\n" + "".join(map(dated_row, [*range(20, 40), *range(19)])), "later rows are older than the first"),
        ("time,value\n" + "".join(map(dated_row, [*range(20), *range(15, 30)])), "line 22 repeats line 17"),
        (
            "id,time,angle,torque\n" + "".join(samples(4, f"{n},{{time}},{{angle}},1\n", [2, 1, 0]) for n in (2, 1)),
            "no dates",
        ),
        ("No,value\n" + "".join(f"{n},1.5\n" for n in range(12, 0, -1)), "--column time=No"),
        ("time,value\n08:02,1.5\n08:01,1.5\ntime,value\n09:02,1.5\n09:01,1.5\n", "their order is in doubt"),
    ],
    ids=["joined", "overlapping", "curves", "counting down", "no dates"],
)
def test_an_order_that_is_in_doubt_is_pointed_out(tmp_path, caplog, text, message):
    readings(save(tmp_path, text))
    assert message in caplog.text
