"""How taught models lie over the configuration, and how `activate` treats the programs of a file."""

from pathlib import Path

from msgspec.structs import replace

from lineside import config
from lineside.config.model_files import read_model
from lineside.core.taught import ModelInForce
from tests.support.journals import writing
from tests.support.rig import json_lines, lineside
from tests.teaching.conftest import RECORDING, bolts
from tests.teaching.plant import OWN_SHARE

WITH_SETTINGS = b"""
sources.tool = { kind = "open-protocol", host = "127.0.0.1" }
[[stations.op10.checks]]
kind = "tightening"
source = "tool"
shadow = true
false_alarm_every = 500
positions."2" = { severity = "warn" }
"""


def test_a_taught_program_keeps_its_settings_and_leaves_the_shadow_alone():
    active = ModelInForce(source="tool", program="7", sha256="a")
    tried = ModelInForce(source="tool", program="8", sha256="b", in_shadow=True)
    check, trial = config.parse(WITH_SETTINGS, Path("line.toml"), taught=(active, tried)).stations["op10"].checks

    def facts(settings):
        return settings.model, settings.shadow, settings.false_alarm_every, settings.severity

    assert facts(check.settings("007", "1")) == (active.name(), False, 500, None)
    assert facts(check.settings("7", "2")) == (active.name(), False, 500, "warn")
    assert facts(check.settings("8", "2")) == ("", True, 500, "warn")
    assert facts(trial.settings("8", "2")) == (tried.name(), True, 500, "warn")
    assert not trial.settings("7").complete() and not check.is_in_shadow()


def test_activate_keeps_the_programs_that_the_new_file_lacks_unless_told_to_drop_them(tmp_path):
    with writing(tmp_path, RECORDING) as journal:
        journal.tell("op10", *bolts(22), *bolts(22, seed=1, program="8"))
    line, active, new = tmp_path / "line.toml", tmp_path / "bolt.onnx", tmp_path / "new.onnx"
    line.write_text(RECORDING.replace('"tool" }]', '"tool", model = "bolt.onnx" }]'))
    lineside("train", "tightening", journal.data, "--out", active)
    lineside("train", "tightening", journal.data, "--program", "007", "--seed", 1, "--out", new)
    eight = read_model(active).card.programs["8"]

    assert "keeping the old model for program 8" in lineside("activate", line, new).stdout
    programs = read_model(active).card.programs
    assert (
        programs["8"].calibrations == eight.calibrations
        and programs["7"].settings == read_model(new).card.programs["7"].settings
    )
    assert "no model for program 8 any more" in lineside("activate", line, new, "--drop-others").stdout
    assert active.read_bytes() == new.read_bytes()


def test_a_model_that_would_leave_a_position_unjudged_is_not_activated_unasked(tmp_path):
    with writing(tmp_path, RECORDING) as journal:
        journal.tell("op10", *bolts(6, position="3"))
        stronger = [replace(one, torque_nm=2 * one.torque_nm) for one in bolts(21, seed=1, position="2")]
        journal.tell("op10", *bolts(21, position="1"), *stronger)
    said = lineside("teach", tmp_path / "line.toml", "train", "--last", 42, **OWN_SHARE).stdout
    assert "Not fit to use. At position 3: There is no model for it" in said
    assert "--anyway" in lineside("teach", tmp_path / "line.toml", "activate", status=2).stderr
    assert "Model 1 judges" in lineside("teach", tmp_path / "line.toml", "activate", "--anyway").stdout


def test_a_tool_that_names_no_program_gets_one_model_which_replay_uses(tmp_path):
    with writing(tmp_path, RECORDING) as journal:
        journal.tell("op10", *bolts(25, program=""))
    for step in ("train", "activate"):
        lineside("teach", tmp_path / "line.toml", step, **OWN_SHARE)
    verdicts = json_lines("replay", journal.data, "--config", tmp_path / "line.toml", "--json")
    assert [verdict["outcome"] for verdict in verdicts] == ["ok"] * 25
