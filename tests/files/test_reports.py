"""Controllers' exports and reports in sections: every part is read, and every other row is counted."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineside.core.errors import UserError
from lineside.core.records import Curve
from lineside.files.time_order import Order, order_of
from tests.support.tables import csv_text, read_in_pieces, readings, save, values

BORES = [12.01, 12.02, 12.03, 12.04]


def lines(*rows):
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize("wanted", [(), ("bore",)])
@pytest.mark.parametrize(
    "content",
    [
        "Statistic,Value|Mean,12.025|Min,12.01|Cpk,1.4||serial,bore|A1,12.01|A2,12.02|A3,12.03|A4,12.04",
        "Min,Max,Mean|12.01,12.04,12.025||serial,bore,state|A1,12.01,ok|A2,12.02,ok|A3,12.03,ok|A4,12.04,ok",
        "Checked,Passed,Failed|4,4,0|piece,bore,state|A1,12.01,ok|A2,12.02,ok|A3,12.03,ok|A4,12.04,ok",
        "Feature,bore|Tolerance,0.05|Temp,20.1|Humidity,40.5|Part,bore|left,12.01|right,12.02|top,12.03|low,12.04",
        "nr,bore,depth,width|1,12.01,5,1|Holes,,,|2,12.02,5,1|Shift,2,,|3,12.03,5,1|4,12.04,5,1|END",
        "name,bore,depth|Holes|left,12.01,5|Planes|right,12.02,5|top,12.03,5|low,12.04,5",
        "nr,bore|1,12.01|2,12.02|3,12.03|4,12.04|Statistic,bore|Mean,12.025|Max,12.04",
        "nr,bore|Min,12.01|Max,12.04|1,12.01|2,12.02|3,12.03|4,12.04",
        "nr,bore|Early shift|1,12.01|2,12.02|Late shift|3,12.03|4,12.04",
        "nr,bore|Lot 7,|1,12.01|2,12.02|Mean,12.015||Lot 8,|3,12.03|4,12.04|Mean,12.035",
        "Batch,7|nr,bore|1,12.01|2,12.02|Batch,8|nr,bore|3,12.03|4,12.04",
        "Lot:,7|nr,bore|1,12.01|2,12.02|Lot:,8|3,12.03|4,12.04",
        "Date,2024-03-14|Operator,Ann|nr,bore|1,12.01|2,12.02||Date,2024-03-15|Operator,Bo|nr,bore|3,12.03|4,12.04",
        "nr,bore|1,12.01|2,12.02|-----|Page 1 of 2|nr,bore|3,12.03|4,12.04|# end of report",
        "nr,bore|,mm|1,12.01|2,12.02|NR,Bore|,mm|3,12.03|4,12.04",
        "nr,bore,depth|1,12.01,5|2,12.02,5|nr,depth,bore|3,5,12.03|nr,bore|4,12.04",
        "nr,bore|1,12.01|2,12.02|3,12.03|4,12.04||Statistic,Result|Mean,12.025|Std dev,0.01|Cg,1.5",
        "nr,kind,bore|1,a,12.01|2,a,12.02|3,a,12.03|4,a,12.04|,Mean,12.025|,Range,0.03",
        "feature,bore|left,12.01|right,12.02|top,12.03|low,12.04|Average,12.025|Max,12.04",
        "operator,bore|Ann,12.01|Max,12.02|Bo,12.03|Max,12.04",
        "serial,bore|SN1,12.01|NOREAD,12.02|,12.03|NOREAD,12.04",
        "id,bore,error|1,12.01,0|2,12.02,0|3,12.03,0|4,12.04,0",
        "nr,bore,2024|1,12.01,5|2,12.02,5|3,12.03,5|4,12.04,5",
        "Program,Bolt,Part,Housing|piece,bore,depth,width|7,12.01,1,2|8,12.02,1,2|9,12.03,1,2|10,12.04,1,2",
        "bore|12.01|12.02|Second lot|bore|12.03|12.04",
        "nr,bore,note,note|1,12.01,a,b|2,12.02,a,c|3,12.03,,|4,12.04,,",
        "nr,bore,bore,bore|1,12.01,,12.01|2,12.02,,12.02|3,12.03,,12.03|4,12.04,,12.04",
        'nr,"bore\n[mm]"|1,12.01|2,12.02|3,12.03|4,12.04',
    ],
)
def test_a_report_gives_its_measurements_and_nothing_else(tmp_path, content, wanted):
    assert values(save(tmp_path, lines(*content.split("|"))), "bore", wanted=wanted) == BORES


@pytest.mark.parametrize(
    "first",
    ["A,,open", "A,n/a,open", "A,jammed,open", "A,ERR,", "A,,", "A", "A,#DIV/0!,stuck", ",,open", "A,no signal,x"],
)
@pytest.mark.parametrize("header", ["serial,bore,state", "piece,bore,state"])
def test_a_part_without_a_number_is_neither_a_header_nor_a_caption(tmp_path, header, first):
    rows = ["B,12.01,closed", "C,12.02,open"]
    assert values(save(tmp_path, lines(header, first, *rows)), "bore") == [None, 12.01, 12.02]
    assert values(save(tmp_path, lines(header, *rows, first, *rows)), "bore") == [12.01, 12.02, None, 12.01, 12.02]


def test_the_last_part_of_a_joined_file_is_kept_without_its_number(tmp_path):
    day = lines("serial,bore,state", "SN1,12.01,ok", "SN2,,open")
    assert values(save(tmp_path, day + day), "bore") == [12.01, None, 12.01, None]


def test_the_users_names_pick_the_table(tmp_path, caplog):
    tools = [f"T{n},{n * 10},{n}.5" for n in range(9)]
    path = save(tmp_path, lines("tool,hours,wear", *tools, "", "piece,Messwert", "1,12.01", "2,12.02"))
    assert values(path, columns={"value": "Messwert"}) == [12.01, 12.02]
    assert "10 above the header" in caplog.text
    assert len(values(path, "wear", wanted=("wear",))) == 9
    assert "2 of another table (from table.csv, line 13)" in caplog.text
    with pytest.raises(UserError, match="line 12: another header"):
        readings(path)


def test_sections_may_have_further_columns(tmp_path):
    plain, position = "AX,NOMINAL,MEAS,+TOL,-TOL,DEV", "AX,NOMINAL,+TOL,-TOL,BONUS,MEAS,DEV"
    path = save(
        tmp_path,
        lines(
            *("PART NAME : BLOCK", "SER NUMBER : 3", "", "DIM LOC1= LOCATION OF CIRCLE CIR1  UNITS=MM", plain),
            *("X,10.0,10.01,0.1,0.1,0.01", "D,12.0,12.02,0.1,0.1,0.02", "DIM LOC2= TRUE POSITION OF CIRCLE CIR2"),
            *(
                position,
                "TP,0,0.2,,0.05,0.03,0.03",
                "DIM LOC3= LOCATION OF CIRCLE CIR3",
                plain,
                "D,8,8.04,0.1,0.1,0.04",
            ),
        ),
    )
    assert values(path, "MEAS", wanted=("meas",)) == [10.01, 12.02, 0.03, 8.04]


def test_a_named_column_is_found_in_a_report_that_spaces_align(tmp_path):
    section = (
        "DIM LOC1= LOCATION OF CIRCLE CIR1  UNITS=MM",
        "AX   NOMINAL     MEAS    +TOL",
        "D     12.000   12.003   0.100",
    )
    assert values(save(tmp_path, lines(*section, "", *section)), "MEAS", wanted=("MEAS",)) == [12.003, 12.003]


def test_what_is_left_out_is_counted_with_its_reason(tmp_path, caplog):
    readings(save(tmp_path, lines("Bores", "nr,bore", "USL,12.05", "1,12.01", "Lot 2", "nr,bore", "2,12.02", "Sum,24")))
    assert caplog.messages == [
        "Left out 5 rows: 1 above the header (table.csv); 1 with the drawing's values (table.csv, line 3); "
        "1 with a caption or remark (table.csv, line 5); 1 repeating the header (table.csv, line 6); "
        "1 with totals or statistics (table.csv, line 8)."
    ]
    assert values(save(tmp_path, "value\n1.5\n\n2.5\n\n")) == [1.5, 2.5]
    assert "1 empty, between values (table.csv, line 3)" in caplog.text


CAPTIONS = st.lists(st.sampled_from([["Feature group B"], ["Operator", "Ann"], ["Serial", 1234], []]), max_size=3)
TOTALS = st.lists(st.sampled_from(["Mean", "Max", "Std dev"]), max_size=3, unique=True)
SECTION = st.tuples(st.lists(st.none() | st.integers(11_000, 13_000), min_size=1, max_size=6), TOTALS)


@given(
    st.lists(SECTION, min_size=1, max_size=8),
    CAPTIONS,
    st.sampled_from(",;\t"),
    st.booleans(),
    st.booleans(),
    st.sampled_from([80, 400, 100_000]),
)
def test_any_report_in_sections_gives_its_parts(
    tmp_path, monkeypatch, sections, captions, separator, padded, margin, size
):
    read_in_pieces(monkeypatch, size)
    rows, bores = [], []
    for microns, totals in [([12_000], []), *sections]:
        rows += [*captions, ["Dim", "Axis", "Nominal", "Measured", "Result"]]
        for value in microns:
            bores.append(value and value / 1000)
            rows.append([f"LOC{len(bores)}", "D", "12.0", f"{value / 1000:.4f}" if value else "", "OK"])
        rows += [[name, "", "", "12.5"] for name in totals]
    content = csv_text([["", *row] for row in rows] if margin else rows, separator, padded)
    assert values(save(tmp_path, content), "Measured") == bores


STEPS = "Zeit;Ergebnis;Moment [Nm];Winkel 1;Moment 1;Winkel 2;Moment 2;Winkel 3;Moment 3"


@given(st.lists(st.tuples(st.integers(1, 300), st.integers(0, 3)), min_size=1, max_size=40), st.booleans())
def test_a_row_ends_after_the_last_step_that_ran(tmp_path, bolts, newest_first):
    rows = [
        f"14.03.2025 08:{n:02}:00;{'IO' if steps == 3 else 'NIO'};{torque // 100},{torque % 100:02}"
        + ";88,5;0,04" * steps
        for n, (torque, steps) in enumerate(bolts)
    ]
    found = readings(save(tmp_path, lines(STEPS, *(rows[::-1] if newest_first else rows))))
    assert [(r.values["Moment"], r.fault) for r in found] == [(torque / 100, "") for torque, _ in bolts]
    assert [r.values["Winkel 2"] == 88.5 for r in found] == [steps >= 2 for _, steps in bolts]


def test_a_cell_lost_from_the_middle_of_a_row_moves_no_value(tmp_path):
    found = readings(save(tmp_path, lines("id,state,a,b", "1,ok,1.5,20", "2,1.6,21", "3,ok,1.7,22", "4,20.5")))
    assert [bool(r.fault) for r in found] == [False, True, False, True]


def test_an_aborted_row_may_end_with_the_controllers_words(tmp_path):
    rows = ["IO;2,07;88;0,04;ok", "NIO;0,07;Abbruch", "IO;2,05;88;0,04;ok"]
    assert values(save(tmp_path, lines("result;value;angle;torque 1;text", *rows))) == [2.07, 0.07, 2.05]


def test_row_numbers_that_the_header_lacks_are_no_values(tmp_path):
    assert values(save(tmp_path, "value\tdepth\n1\t12.01\t5\n2\t12.02\t6\n")) == [None, None]


def test_a_long_row_keeps_the_cells_that_cannot_have_moved(tmp_path):
    rows = ["1;IO;2,01", "2;NIO;0,07;Abbruch", "3;NIO;0,5;88,5;0,04;9", "4;IO;2;01", "5;IO;2,016;IO;2,02", "7;IO;2,0"]
    found = readings(save(tmp_path, lines("nr;result;value", *rows)))
    assert [r.number("value") for r in found if r.number("value") > 0] == [2.01, 0.07, 0.5, 2.0]
    assert [bool(r.fault) for r in found] == [False, True, True, True, True, False]


def test_a_cut_off_cell_is_no_value(tmp_path):
    assert values(save(tmp_path, "id,value,depth\n1,12.001,5\n2,12.002,5\n3,1")) == [12.001, 12.002, None]


@pytest.mark.parametrize(
    "stamps",
    [
        "2025-03-14T08:00:00+01:00|2025-03-14T08:00:01.5+01:00|2025-03-15T07:00:00+01:00",
        "31.12.2024 23:59|01.01.2025 00:01|01.02.2025 00:00",
        "3/14/2025 11:59:00 AM|3/14/2025 12:30:00 PM|3/14/2025 1:05:00 PM",
        "30/01/25 08:00|01/02/25 07:00|02/02/25 06:00",
        "2025-03-14:08:00:00|2025-03-14:09:00:00",
        "28-Feb-2025 08:00|01-Mar-2025 07:00",
        "Feb 28, 2025 08:00|Mar 1, 2025 07:00",
        "2025年3月9日 08:00|2025年3月10日 07:00",
        "23:58:00|23:59:00|00:00:30|00:01:00",
        "1741939200|1741939260",
        "45730.33|45730.34|45731.2",
    ],
)
def test_times_as_people_write_them_are_put_in_order(tmp_path, stamps):
    rows = [[stamp, f"{n}.5"] for n, stamp in enumerate(stamps.split("|"))]
    for written in (rows, rows[::-1]):
        found = readings(save(tmp_path, csv_text([["time", "value"], *written])))
        assert [(r.id, r.values["value"]) for r in found] == [(str(n + 1), n + 0.5) for n in range(len(rows))]


def test_what_is_no_clear_order_is_left_as_it_stands():
    assert order_of(["01/02/2025", "02/01/2025"]) is Order.AMBIGUOUS
    assert order_of(["2025-03-02", "2025-03-01", "2025-03-04", "2025-03-03"]) is Order.MIXED
    assert order_of(["3.2", "3.1", "2.9"]) is Order.OLDEST_FIRST  # cycle times


def test_a_long_export_with_date_and_time_apart_is_turned_round(tmp_path, monkeypatch):
    read_in_pieces(monkeypatch, 500)
    rows = [f"{10 + n // 1440}.03.2025;{n // 60 % 24:02}:{n % 60:02}:00;{n},5" for n in range(2000)]
    assert values(save(tmp_path, lines("Datum;Uhrzeit;value", *rows[::-1]))) == [n + 0.5 for n in range(2000)]


def test_a_repeated_name_matters_only_when_it_is_asked_for(tmp_path):
    path = save(tmp_path, lines("id;Moment [Nm];Moment [Nm];bore;force", "1;0,5;2,5;12,5;1.200", "2;0,6;2,6;12,6;987"))
    assert values(path, "bore", wanted=("bore",)) == [12.5, 12.6]
    assert values(path, columns={"value": "Moment (2)"}) == [2.5, 2.6]
    for options in ({"wanted": ("moment",)}, {"columns": {"value": "Moment"}}):
        with pytest.raises(UserError, match=r"two columns .* 'Moment \(1\)' or 'Moment \(2\)'"):
            readings(path, **options)


def test_an_ambiguous_number_matters_only_in_a_column_that_is_used(tmp_path):
    path = save(tmp_path, lines("value\tcount", "12\t987", "13\t1,012"))
    assert values(path, wanted=("value",)) == [12, 13]
    with pytest.raises(UserError, match="--decimal"):
        readings(path)


def test_a_row_of_groups_tells_repeated_names_apart(tmp_path):
    (found,) = readings(save(tmp_path, lines(",Step 1,,Step 2,", "id,Torque,Angle,Torque,Angle", "7,1,2,3,4")))
    assert found.values == {"Step 1 Torque": 1, "Step 1 Angle": 2, "Step 2 Torque": 3, "Step 2 Angle": 4}


def test_a_column_may_name_each_rows_unit(tmp_path):
    found = readings(save(tmp_path, lines("id,value,unit", "1,12.5,mm", "2,0.49,inch")))
    assert [r.units for r in found] == [{"value": "mm"}, {"value": "inch"}]


@pytest.mark.parametrize(
    ("header", "cells", "wanted", "position"),
    [
        ("position", "2", (), "2"),
        ("Position", "front left", (), "front left"),
        ("position", "0.05", (), ""),
        ("position [mm]", "2", (), ""),
        ("position", "2", ("position",), ""),
    ],
)
def test_a_position_says_where_on_the_part_unless_it_is_measured(tmp_path, header, cells, wanted, position):
    (found,) = readings(save(tmp_path, lines(f"{header},value", f"{cells},12.5")), wanted=wanted)
    assert (found.position, "position" in found.values) == (position, not position)


def curve_rows(more=lambda n: [], count=30):
    return [[n / 100, n * 0.8, n * 12, *more(n)] for n in range(count)]


@pytest.mark.parametrize(
    ("names", "more"),
    [
        (["depth", "speed"], lambda n: [30 - n / 10, 200 if n < 20 else 20]),
        (["position", "torque [%]"], lambda n: [300 - n, n * 2]),
        (["Status", "Status", "spare"], lambda n: ["run", n % 3, ""]),
        (["date", "version"], lambda n: ["2025-03-14", "1,234"]),
        (["id", "gradient"], lambda n: ["", "n/a"]),
        (["current"], lambda n: [n / 7] if n % 2 else []),
    ],
)
def test_further_channels_beside_a_curve_change_nothing(tmp_path, names, more):
    (plain,) = readings(save(tmp_path, csv_text([["time", "torque", "angle"], *curve_rows()])))
    (found,) = readings(save(tmp_path, csv_text([["time", "torque", "angle", *names], *curve_rows(more)])))
    assert isinstance(found, Curve) and repr(found) == repr(plain)


def test_a_table_of_results_is_no_curve(tmp_path):
    rows = [[3 + n * 7 % 5 / 10, 40 + n * 3 % 7 / 10, 900 + n * 37 % 50, "OK"] for n in range(40)]
    assert len(values(save(tmp_path, csv_text([["time_s", "torque", "angle", "result"], *rows])), "torque")) == 40
    of_parts = save(
        tmp_path, csv_text([["id", "torque", "angle"], *([n // 4, *row[1:3]] for n, row in enumerate(rows))])
    )
    assert len(values(of_parts, "torque", wanted=("torque",))) == 40


def test_curves_that_only_an_unknown_column_tells_apart_are_not_run_together(tmp_path):
    rows = [row for bolt in (17, 18) for row in curve_rows(lambda n, bolt=bolt: [bolt])]
    path = save(tmp_path, csv_text([["torque", "angle", "Nr"], *(row[1:] for row in rows)]))
    with pytest.raises(UserError, match=r"line 32: .* 'Nr' changes.* --column id=NAME"):
        readings(path)
    assert [curve.id for curve in readings(path, columns={"id": "Nr"})] == ["17", "18"]


def test_curves_have_positions_and_are_put_in_time_order(tmp_path):
    def bolt(n):
        return [[n, f"2025-03-14 08:{n:02}", 1 + n % 2, *row[1:]] for row in curve_rows(count=9)]

    rows = [row for n in (3, 2, 1) for row in bolt(n)]
    found = readings(save(tmp_path, csv_text([["id", "time", "position", "torque", "angle"], *rows])))
    assert [(c.id, c.position, c.angle_deg[-1]) for c in found] == [("1", "2", 96), ("2", "1", 96), ("3", "2", 96)]


def test_empty_lines_have_a_limit_of_their_own(tmp_path):
    assert values(save(tmp_path, "\n" * 300_000 + "id,value\n1,1.5\n" + ",\n" * 1_048_000)) == [1.5]
    with pytest.raises(UserError, match="empty lines in a row"):
        readings(save(tmp_path, gzip.compress(b"value\n1\n" + b"\n" * 3_000_000), "a.csv.gz"))
