"""Models by position: when training makes them, and how a station picks them."""

import numpy as np
import pytest
from msgspec.structs import replace

from lineside.config.model_files import read_model
from lineside.synthetic.bolts import STANDARD, JointDesign, bolt, joint_design
from lineside_training.jobs.job import Job
from lineside_training.jobs.programs import said_once
from lineside_training.kinds.tightening.positions import divide
from tests.support.curves import trained, write_curves
from tests.support.rig import json_lines, lineside
from tests.support.stations import Bench

DESIGNS = [joint_design(number) for number in range(4)]


def parts(count, designs, seed=0, **fields):
    """The bolts of so many parts, each with one position for each design."""
    rng = np.random.default_rng(seed)
    return [
        replace(bolt(rng, None, design), position=str(position), **fields)
        for _ in range(count)
        for position, design in enumerate(designs, 1)
    ]


def groups(curves):
    division = divide(Job(records=curves, labels=["good"] * len(curves)))
    return [(group.positions, len(group.job.records)) for group in division.groups]


@pytest.mark.parametrize(("count", "positions"), [(8, 4), (2, 15), (1, 30), (60, 2)])
def test_like_positions_share_one_model(count, positions):
    for seed in range(5):
        assert groups(parts(count, [STANDARD] * positions, seed)) == [([], count * positions)]


@pytest.mark.parametrize(
    "other",
    [
        JointDesign(rundown_deg=1100),
        JointDesign(drag_nm=1.8),
        JointDesign(stiffness_n_deg=160),
        JointDesign(target_nm=48),
    ],
)
def test_a_position_that_differs_in_any_one_thing_is_kept_apart_and_the_rest_pooled(other):
    assert groups(parts(20, [STANDARD, other, STANDARD, STANDARD])) == [(["1", "3", "4"], 60), (["2"], 20)]


def test_with_few_curves_a_mild_difference_is_pooled_for_now_and_a_gross_one_never():
    curves = parts(15, [STANDARD, JointDesign(stiffness_n_deg=160)])
    assert groups(curves) == [([], 30)]
    assert "5 at position 1; 5 at position 2" in divide(Job(records=curves, labels=["good"] * 30)).why
    for other in (JointDesign(rundown_deg=1100), JointDesign(target_nm=48), JointDesign(drag_nm=2.4)):
        assert groups(parts(8, [STANDARD, other, STANDARD, STANDARD])) == [(["1", "3", "4"], 24), (["2"], 8)]


def test_what_holds_at_several_positions_is_said_once():
    assert said_once([(["1"], ["A.", "B."]), (["2"], ["A.", "B."]), (["3", "4"], ["A.", "C."])]) == [
        "At position 1, and at position 2, and at positions 3, 4: A.",
        "At each of positions 1, 2: B.",
        "At positions 3, 4: C.",
    ]


def test_a_left_hand_thread_differs_and_strays_or_padding_zeros_do_not():
    curves = parts(10, [STANDARD] * 2)
    turned = [replace(c, angle_deg=-c.angle_deg, torque_nm=-c.torque_nm) if c.position == "2" else c for c in curves]
    assert groups(turned) == [(["1"], 10), (["2"], 10)]
    stray = replace(bolt(np.random.default_rng(0), "re-hit"), position="1")
    assert groups([*curves, stray]) == [([], 21)]
    assert groups([stray, *turned[:-1], replace(turned[-1], position="002")]) == [(["1"], 11), (["2"], 10)]


def test_curves_without_a_position_are_not_mixed_into_positions_that_differ():
    assert groups([*parts(5, DESIGNS[:2]), *[replace(c, position="") for c in parts(5, DESIGNS[:2], 1)]]) == [
        (["1"], 5),
        (["2"], 5),
    ]


def test_a_station_judges_each_position_by_its_own_model_and_no_other(tmp_path):
    (tmp_path / "m.onnx").write_bytes(trained(parts(25, DESIGNS), program="7"))
    check = '{ kind = "tightening", source = "tool", model = "m.onnx", programs."7" = { false_alarm_every = 2000 } }'
    bench = Bench(check, folder=tmp_path)

    def findings(curves):
        return [bench.tell(replace(curve, source="tool", program="007")).findings[0] for curve in curves]

    assert {finding.outcome for finding in findings(parts(5, DESIGNS, 1))} == {"ok"}
    short = [JointDesign(0.7 * d.rundown_deg, d.drag_nm, d.stiffness_n_deg) for d in DESIGNS]
    assert [finding.outcome for finding in findings(parts(10, short, 2))].count("nok") >= 28
    assert {finding.outcome for finding in findings(parts(2, DESIGNS[::-1], 3))} == {"nok"}
    (good,) = parts(1, DESIGNS[:1], 4)
    assert [(f.outcome, f.label, f.reason) for f in findings([replace(good, position=name) for name in ("5", "")])] == [
        ("unjudged", "unknown position", "no model for position 5"),
        ("unjudged", "unknown position", "its position is not known, and the model goes by it"),
    ]


def test_the_command_says_what_is_still_needed_and_takes_7_and_007_as_one(tmp_path):
    designs = [STANDARD, STANDARD, STANDARD, DESIGNS[1]]
    curves = [*parts(4, designs, program="7"), *parts(4, designs, 1, program="007"), *parts(3, [STANDARD], program="8")]
    file = write_curves(tmp_path / "curves.csv", curves)
    said = lineside("train", "tightening", file, "--out", "m.onnx", cwd=tmp_path).stdout.splitlines()
    assert said[0].startswith("Program 7, position 4: Not fit to use.") and "needs 12 more good curves" in said[0]
    assert said[1].startswith("Program 7, positions 1, 2, 3: Fit to use.")
    assert said[2].startswith("Program 8: Not fit to use.") and "needs 17 more good curves" in said[2]
    assert any("The positions differ" in line and "at position 4" in line for line in said)

    card = read_model(tmp_path / "m.onnx").card
    assert list(card.programs) == ["7"]
    assert not card.programs["7"].fitness.fit_to_use and "position 4" in card.programs["7"].fitness.why
    verdicts = json_lines("replay", file, "--model", tmp_path / "m.onnx", "--json")
    assert [verdict["outcome"] for verdict in verdicts] == ["ok", "ok", "ok", "unjudged"] * 8 + ["unjudged"] * 3
