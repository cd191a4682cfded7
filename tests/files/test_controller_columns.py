"""A controller's own names for the program and for its verdict."""

import json

import pytest
from click.testing import CliRunner

from lineside.cli import main
from lineside.core.records import Outcome
from lineside.files.dataset import read_labelled
from tests.support.stations import SOURCES, limits
from tests.support.tables import readings, save


def curves(tmp_path, header, *results):
    rows = [f"{bolt},{result},{n * 10},{n / 2}\n" for bolt, result in enumerate(results) for n in range(10)]
    return save(tmp_path, f"id,{header},angle_deg,torque_nm\n" + "".join(rows))


def replayed(tmp_path, path, *options):
    check = '{ kind = "limits", source = "tool", low = 1, high = 50 }'
    line = save(tmp_path, f"{SOURCES}\nstations.op.checks = [{limits('bore')}, {check}]", "line.toml")
    args = ["replay", path, "--config", line, "--source", "tool", "--json", *options]
    done = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    return [json.loads(line)["outcome"] for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("Result", "OK", "NOK"),
        ("Ergebnis", "i.O.", "n.i.O."),
        ("Tightening status,Batch status", "ok,NOK", "NOK (torque high),NOK"),
        ("Torque status,Angle status", "Pass,Pass", "Pass,Fail"),
    ],
)
def test_a_column_of_results_is_the_controllers_verdict(tmp_path, header, good, bad):
    path = curves(tmp_path, header, good, bad, good)
    assert [curve.controller for curve in readings(path)] == [Outcome.OK, Outcome.NOK, Outcome.OK]
    assert replayed(tmp_path, path) == ["ok", "nok", "ok"]


def test_a_column_of_another_name_is_no_verdict_until_the_user_says_so(tmp_path):
    path = curves(tmp_path, "label", "OK", "NOK")
    assert [curve.controller for curve in readings(path)] == [None, None]
    assert [curve.controller for curve in readings(path, columns={"result": "label"})] == [Outcome.OK, Outcome.NOK]


def test_a_result_that_is_neither_ok_nor_nok_never_passes_in_silence(tmp_path, caplog):
    assert replayed(tmp_path, curves(tmp_path, "Result", "OK", "Torque high")) == ["ok", "unjudged"]
    assert [curve.fault for curve in readings(curves(tmp_path, "Status", 1, 0))] == ["", ""]
    assert "the controller's result is '1', neither OK nor NOK" in caplog.text


def test_a_nok_in_a_table_of_results_is_neither_passed_nor_learned(tmp_path):
    path = save(tmp_path, "id,Status,torque_nm\n1,OK,45.1\n2,NOK,45.2\n3,OK,45.3\n")
    assert replayed(tmp_path, path) == ["ok", "nok", "ok"]
    assert [record.id for record in read_labelled([path]).records] == ["1", "3"]
    assert read_labelled([path], label_column="Status").labels == ["OK", "NOK", "OK"]


@pytest.mark.parametrize("name", ["Pset", "PSet No.", "P-Set", "Parameter set ID", "Prg Nr", "Programm", "程序号"])
def test_a_controllers_name_for_the_program_is_known(tmp_path, name):
    found = readings(save(tmp_path, f"id,Pset name,{name},value\n1,Wheel,1,45.1\n2,Hub,2,25.1\n"))
    assert [(record.program, name in record.values) for record in found] == [("1", False), ("2", False)]


@pytest.mark.parametrize(
    ("header", "cell", "options"),
    [
        ("Pset", 2, {"wanted": ("pset", "value")}),  # as a model with this channel asks for it
        ("Pset", 2, {"columns": {"Pset": "Pset"}}),
        ("Pset [bar]", 2, {}),
        ("Pset", 2.5, {}),
    ],
)
def test_a_column_that_is_read_or_measured_stays_a_channel(tmp_path, header, cell, options):
    (found,) = readings(save(tmp_path, f"id,{header},value\n1,{cell},45.1\n"), **options)
    assert (found.program, found.values) == ("", {"Pset": cell, "value": 45.1})
