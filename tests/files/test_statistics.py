"""Rows of statistics are no parts, and parts are kept whatever they are called."""

import pytest

from lineside.core.errors import UserError
from tests.support.tables import read_in_pieces, readings, save, values

BORES = [round(12 + n % 7 / 1000, 3) for n in range(40)]
LABELS = {
    "time": lambda n: f"2025-03-14 08:{n:02}:00",
    "serial": lambda n: f"SN{n + 700}",
    "number": lambda n: str(n + 1),
}


def table(tmp_path, header, label, above="", below=""):
    rows = [header, *above.split("|"), *(f"{label(n)},{bore}" for n, bore in enumerate(BORES)), *below.split("|")]
    return save(tmp_path, "".join(f"{row}\n" for row in rows if row))


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Average (mm),12.0|Maximum value,12.02|n,40|3 Sigma,0.03"),
        ("", "3 Sigma,0.03|St. Dev.,0.01|UCL,12.03|Mean (n=40),12.0|6σ,0.06|# out of tol,0"),
        ("Target,12|Tol +,0.05|Minus tolerance,-0.05|Upper spec limit,12.05", "X-bar,12.0|Something else,7"),
    ],
)
def test_statistics_are_left_out_however_they_are_worded(tmp_path, caplog, label, above, below):
    assert values(table(tmp_path, "Part,Bore", LABELS[label], above, below), "Bore") == BORES
    assert f"Left out {(above + below).count(',')} rows" in caplog.text


@pytest.mark.parametrize("label", ["time", "number"])
def test_several_words_in_place_of_times_or_running_numbers_are_statistics_in_any_language(tmp_path, label):
    assert values(table(tmp_path, "Pièce,Bore", LABELS[label], below="Moyenne,12.0|Étendue,0.1"), "Bore") == BORES


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("below", ["NOREAD,12.2|Mean,12.0", "Rework,12.2", "Total runout,12.2", ",12.2"])
def test_a_last_row_that_may_be_a_part_is_kept_and_pointed_out(tmp_path, caplog, label, below):
    assert values(table(tmp_path, "Part,Bore", LABELS[label], below=below), "Bore") == [*BORES, 12.2]
    assert "line 42: " in caplog.text and "may be a total" in caplog.text


def test_a_statistic_that_is_named_behind_its_number_is_pointed_out(tmp_path, caplog):
    readings(save(tmp_path, "Bore,Note\n12.01,\n12.02,\n12.015,Mean\n"))
    assert "line 4 says 'Mean'" in caplog.text


@pytest.mark.parametrize(("last", "is_pointed_out"), [(sum(BORES) / len(BORES), True), (12.006, False)])
def test_a_mean_without_a_label_is_pointed_out(tmp_path, caplog, last, is_pointed_out):
    readings(save(tmp_path, "\n".join(map(str, ["Bore", *BORES, "", last, ""]))))
    assert ("from line 43 on are taken as parts, but may be statistics" in caplog.text) == is_pointed_out


@pytest.mark.parametrize("piece_chars", [120, 100_000])
@pytest.mark.parametrize(
    ("header", "label"),
    [
        ("Operator", lambda n: "Eva" if n < 32 else "Min" if n < 36 else "Max"),
        ("Operator", lambda n: "Eva" if n < 32 else ["Min", "Max"][n % 2]),
        ("Operator", lambda n: "Max"),
        ("Shift", lambda n: "N"),
        ("Operator,Time", lambda n: f"{'Eva' if n < 38 else 'Min' if n < 39 else 'Max'},08:{n:02}"),
        ("Operator,Serial", lambda n: f"{'Eva' if n < 35 else 'Max'},{'' if n == 39 else f'SN{n}'}"),
        ("Serial,Operator", lambda n: f"{'' if n == 37 else f'SN{n}'},{'Eva' if n < 35 else 'Max'}"),
        ("Feature,Axis", lambda n: "Max deviation,D" if n == 35 else f"LOC{n},D"),
    ],
)
def test_a_part_whose_label_is_also_a_statistic_is_kept(tmp_path, monkeypatch, header, label, piece_chars):
    read_in_pieces(monkeypatch, piece_chars)
    assert values(table(tmp_path, f"{header},Bore", label), "Bore") == BORES


def test_statistics_below_an_operator_called_max_are_left_out(tmp_path):
    path = table(tmp_path, "Operator,Bore", lambda n: "Eva" if n < 35 else "Max", below=" |Mean,12.0|Max,12.1|n,40")
    assert values(path, "Bore") == BORES


@pytest.mark.parametrize("groups", [("Left", "Right"), ("2025-03-14", "2025-03-15"), ("Lot 7", "Lot 8")])
def test_a_spreadsheets_subtotals_are_left_out(tmp_path, groups):
    text = "".join(f"{name},12.01\n{name},12.02\n{name} Average,12.015\n{name} Count,2\n" for name in groups)
    assert values(save(tmp_path, f"Group,Bore\n{text}Grand Total,48.06\n"), "Bore") == [12.01, 12.02] * 2


@pytest.mark.parametrize("decimal", [None, ","])
def test_decimal_commas_between_commas_are_named_as_the_cause(tmp_path, caplog, decimal):
    rows = "".join(f"P{n},12,{n:03}\n" for n in range(9))
    with pytest.raises(UserError, match=r"line 2: 'P0,12,000' has 3 cells.* inside the numbers.* semicolons"):
        readings(save(tmp_path, "Part,Bore\n" + rows), decimal=decimal)
    readings(save(tmp_path, "Part,Bore,Note\n" + rows), decimal=decimal)
    assert "'Bore' is read as whole numbers, but its decimals may stand in the next column" in caplog.text


def test_a_number_that_is_guarded_as_a_formula_is_read(tmp_path):
    assert values(save(tmp_path, 'id;value\n1;="12.013"\n2;="12.01"\n')) == [12.013, 12.01]
