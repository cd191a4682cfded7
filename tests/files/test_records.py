"""Curves, Rexroth files, labels and journals."""

import gzip
import json
import math

import numpy as np
import pytest

from lineside.core.errors import UserError
from lineside.core.events import Label
from lineside.core.records import MAX_SAMPLES, Curve, Outcome, Reading
from lineside.devices.rexroth.protocol import parse_rexroth
from lineside.files.dataset import read_labelled
from lineside.files.labels import Labelled, read_labels
from lineside.files.options import ReadOptions
from lineside.files.records import read_curves, read_records
from tests.support.journals import two_stations, writing
from tests.support.needs import shared
from tests.support.tables import read_in_pieces

HEADER = "id,time_s,angle_deg,torque_nm"


def rows(name, count=10):
    return [f"{name},{n / 10},{10 * n},{n / 2}" for n in range(count)]


@pytest.fixture
def saved(tmp_path):
    def save(*lines, name="curves.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return save


def samples(curve):
    return [curve.time_s.tolist(), curve.angle_deg.tolist(), curve.torque_nm.tolist()]


@pytest.mark.parametrize(
    ("header", "factors"),
    [
        ("ID,Time [ms],Angle (rad),Torque [N·cm]", (0.001, 57.29578, 0.01)),
        ("id,time_ms,angle / °,torque_lbf_ft", (0.001, 1, 1.355818)),
        ("id,time,angle_deg [rev],torque in lbf-in", (1, 360, 0.1129848)),
        ("id,time,angle,torque\n单位,毫秒,度,牛·厘米", (0.001, 1, 0.01)),
        ("id,time,angle,torque\n,s,Grad,kgf.cm", (1, 1, 0.0980665)),
    ],
)
def test_units_are_converted(saved, header, factors):
    (curve,) = read_curves([saved(header, *rows("a"))])
    assert [axis[-1] for axis in samples(curve)] == pytest.approx(np.multiply([0.9, 90, 4.5], factors), rel=1e-6)


def test_the_users_own_names(saved):
    path = saved("Nr,Zeit,Winkel,Moment [Ncm]", *rows("a"), *rows("b"))
    with pytest.raises(UserError, match="--column angle_deg=NAME"):
        read_curves([path])
    columns = {"angle_deg": "winkel", "torque_nm": "Moment"}
    with pytest.raises(UserError, match="--column id=NAME"):
        read_curves([path], ReadOptions(columns=columns))
    curve, _ = read_curves([path], ReadOptions(columns=columns | {"id": "Nr"}))
    assert (curve.id, curve.torque_nm[-1]) == ("a", 0.045)


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        ([HEADER, *rows("a"), *rows("b"), *rows("a")], "line 22: the rows of curve 'a', which began on line 2"),
        (["id,time_s,angle_deg,torque [V]", *rows("a")], "unit 'V'"),
        (["id,time,angle,torque", "Unit,s,deg,N/cm", *rows("a")], "unit 'N/cm'"),
        ([HEADER, *rows("4.00001E+13")], "rounded the id"),
        ([HEADER, *rows("a", MAX_SAMPLES + 1)], "limit of 100,000 samples"),
    ],
)
def test_refusals(saved, lines, why):
    with pytest.raises(UserError, match=why):
        read_curves([saved(*lines)])


@pytest.mark.parametrize("bad", ["b,0.5,50,", "b,0.5,x,2", "b,,50,2", "b,0.5,50", ",0.5,50,2", "0.5,50,2", "b,0,50,2"])
@pytest.mark.parametrize("piece_chars", [70, 10_000])
def test_a_bad_row_spoils_only_its_own_curve(saved, monkeypatch, bad, piece_chars):
    read_in_pieces(monkeypatch, piece_chars)
    curves = read_curves([saved(HEADER, *rows("a"), *rows("b")[:5], bad, *rows("b")[6:], *rows("c"))])
    assert [(c.id, bool(c.fault or c.flaw()), len(c.torque_nm)) for c in curves] == [
        ("a", False, 10),
        ("b", True, 10),
        ("c", False, 10),
    ]


def test_other_arrangements_give_the_same_curve(saved):
    (clean,) = read_curves([saved(HEADER, *rows("a"))])
    newest_first = saved(HEADER, *rows("a")[::-1], name="1.csv")
    merged_cells = saved(HEADER, rows("a")[0], *rows("")[1:], name="2.csv")
    on_its_own = saved(HEADER[3:], *(row[1:] for row in rows("")), name="a.csv")
    for curve in read_curves([newest_first, merged_cells, on_its_own]):
        assert (curve.id, curve.fault, samples(curve)) == ("a", "", samples(clean))
    (stepped,) = read_curves([saved(f"step,{HEADER}", *(f"{step},{row}" for step in "12" for row in rows("a")))])
    assert (stepped.fault, stepped.time_s[-1]) == ("", 1.8)


def test_final_values_with_an_id_each_are_readings(saved):
    (batch,) = read_records([saved("id,angle_deg,torque_nm", "1,90,1.4", "2,91,1.5")])
    assert batch[1] == Reading(id="2", values={"angle_deg": 91, "torque_nm": 1.5})


def result(**changes):
    graph = {"time values": [0, 0.5], "angle values": [0, 9], "torque values": [0, 150], "torsion release": 3}
    limit = {"name": "MF TorqueMin", "nom": 160, "act": 150}
    steps = [{"name": "Find", "result": "OK", "graph": graph}]
    steps.append({"name": "Tighten", "result": "NOK", "tightening functions": [limit], "graph": graph})
    top = {"cycle": 17, "prg nr": 3, "id code": " SN 1 ", "result": "NOK", "torque unit": "Ncm"}
    return json.dumps(top | {"tightening steps": steps} | changes).encode()


def test_a_rexroth_result():
    curve = parse_rexroth(result(), "a.json")
    assert (curve.id, curve.part, curve.program, curve.controller) == ("17", "SN 1", "3", Outcome.NOK)
    assert samples(curve) == [[0, 0.5, 0.5, 1], [0, 9, 0, 9], [0, 1.5, 0, 1.5]]
    assert curve.values == {"torque_nm": 1.5}
    assert curve.controller_reason == "step 'Tighten' failed; MF TorqueMin is 160, measured 150"
    assert "neither OK nor NOK" in parse_rexroth(result(result="?"), "a.json").fault


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (result()[:-20], "truncated"),
        (b"{}", "tightening steps"),
        (result(**{"torque unit": "V"}), "unit 'V'"),
        (b'{"a":' + b"[" * 100_000, "nested too deeply"),
        (result(**{"tightening steps": [{"graph": {"torque values": [0] * (MAX_SAMPLES + 1)}}]}), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_rexroth_result(content, why):
    with pytest.raises(UserError, match=f"^a.json: .*{why}"):
        parse_rexroth(content, "a.json")


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    (tmp_path / "Cycle_10.json").write_bytes(result(cycle=10))
    (tmp_path / "Cycle_9.JSON.gz").write_bytes(gzip.compress(result(cycle=9)))
    (tmp_path / "._Cycle_9.json").write_bytes(b"\0")
    (tmp_path / "labels.csv").write_text("id,label\n9,a\n")
    assert [curve.id for curve in read_curves([tmp_path])] == ["9", "10"]


@pytest.mark.parametrize(("name", "count"), [("thread_wear", 3500), ("unfastening", 966)])
def test_a_controllers_file_equals_its_csv_twin(name, count):
    folder = shared(f"data/{name}")
    dataset = read_labelled([folder / "curves.csv.gz"], labels=folder / "labels.csv")
    twins = {curve.id: (curve, label) for curve, label in zip(dataset.records, dataset.labels, strict=True)}
    assert len(twins) == count
    for curve in read_curves([folder / "raw"]):
        twin, label = twins[curve.id]
        assert samples(curve) == samples(twin)
        assert (curve.controller is Outcome.NOK) == (label == "NOK")


def test_the_capture_gives_the_controllers_result_and_not_its_last_sample():
    (curve,) = read_curves([shared("frames/rexroth_result_Ch_000001619516.json")])
    assert (curve.id, curve.part, curve.flaw()) == ("1619516", "40000000015001", "")
    assert (curve.values["torque_nm"], curve.torque_nm[-1], len(curve.time_s)) == (1.406, 0.063, 1439)


def test_labels(saved):
    labels = saved("Batch 7", "ID;Label;Group;note", "a;OK;g;", "b; ok ;;", "c;;;", "z;Oil;g;", name="labels.csv")
    assert read_labels(labels) == {"a": Labelled("OK", "g"), "b": Labelled("OK"), "z": Labelled("Oil", "g")}
    curves = saved(HEADER, *rows("a"), *rows("b"), *rows("c"))
    dataset = read_labelled([curves], labels=labels)
    assert (dataset.labels, dataset.unlisted, len(set(dataset.groups))) == (["OK", "OK"], 1, 2)
    assert read_labelled([curves]).labels is None
    with pytest.raises(UserError, match="cannot tell them apart"):
        read_labelled([curves, curves], labels=labels)
    with pytest.raises(UserError, match="line 3: 'a' is listed again"):
        read_labels(saved("id,label", "a,OK", "a,NOK"))


def test_labels_find_ids_whose_zeros_a_spreadsheet_dropped(saved):
    curves = saved(HEADER, *rows("099"), *rows("100"))
    assert read_labelled([curves], labels=saved("id,label", "99,a", "100,b", name="l.csv")).labels == ["a", "b"]
    assert read_labelled([curves], labels=saved("id,label", "99,a", "0099,a", "100,b", name="l.csv")).unlisted == 1
    with pytest.raises(UserError, match="cannot tell them apart"):
        read_labelled([saved(HEADER, *rows("099"), *rows("99"))], labels=saved("id,label", "99,a", name="l.csv"))


def test_a_label_takes_its_commonest_spelling(saved):
    found = read_labels(saved("id,label", "a,Ok.", "b,OK", "c,OK"))
    assert {given.label for given in found.values()} == {"OK"}


def test_a_label_column_is_no_channel(saved):
    dataset = read_labelled([saved("x,Class,group", "1.5,0,a", "2.5,,a", "3.5,1,b")], label_column="class")
    assert [record.values for record in dataset.records] == [{"x": 1.5}, {"x": 3.5}]
    assert (dataset.labels, dataset.groups, dataset.unlisted) == (["0", "1"], ["a", "b"], 1)


def test_a_journal_gives_peoples_labels_and_takes_the_unsuspected_as_good(tmp_path):
    ramp = {"source": "nutrunner", "angle_deg": np.arange(9.0), "torque_nm": np.arange(9.0)}
    with writing(tmp_path, two_stations()) as journal:
        journal.tell("op20", Curve(id="passed", **ramp), Curve(id="rejected", controller=Outcome.NOK, **ramp))
        journal.tell("op20", Curve(id="loosened", operation="loosening", **ramp), Curve(id="lost", source="nutrunner"))
        oily = journal.tell("op20", Curve(id="oily", **ramp))
        for value in (12.0, 12.04, 12.2, math.nan, 12.3):
            last = journal.tell("op10", Reading(source="bore", values={"value": value}))
        assert read_labelled([journal.data], curves=True).labels is None
        journal.tell("op20", *(Label(by="A", record_seq=oily, label=label) for label in ("good", "oil")))
        journal.tell("op10", Label(by="A", record_seq=last, label="burr"))

        curves = read_labelled([journal.data], curves=True)
        assert ([r.id for r in curves.records], curves.labels, curves.unlisted) == (
            ["passed", "oily"],
            ["good", "oil"],
            3,
        )
        bores = read_labelled([journal.store.path], ReadOptions(source="bore"))
        assert ([r.values["value"] for r in bores.records], bores.labels) == (
            [12, 12.3],  # 12.04 is within the limits, but the control chart warned of it
            ["good", "burr"],
        )
        assert sum(map(len, read_records([journal.data]))) == 10
        with pytest.raises(UserError, match="bore, nutrunner; pick one with --source"):
            read_labelled([journal.data])
        with pytest.raises(UserError, match="no records of 'bor'"):
            read_labelled([journal.data], ReadOptions(source="bor"))
