"""The product as others get it: installed elsewhere, and on the Pi's processor."""

import csv
import itertools
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from lineside.cli.demo import plant
from lineside.synthetic.bolts import bolt
from tests.support.needs import ROOT
from tests.support.rig import json_lines


def tool(path, made_by):
    if not (ROOT / path).exists():
        pytest.skip(f"{path} is not there; `{made_by}` makes it")
    return ROOT / path


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def test_the_demo_runs_from_a_wheel_with_no_extra(tmp_path):
    uv = tool(".tools/bin/uv", "make test")
    # Offline, from what `make test` has left in uv's cache.
    options = {"cwd": ROOT, "env": os.environ | {"UV_OFFLINE": "1", "UV_PROJECT_ENVIRONMENT": str(tmp_path / "env")}}
    run(uv, "build", "--out-dir", tmp_path, **options)  # the wheel is built from the source archive
    run(uv, "sync", "--frozen", "--no-dev", "--no-install-project", "--python", sys.executable, **options)
    run(uv, "pip", "install", "--no-deps", "--python", tmp_path / "env", *tmp_path.glob("*.whl"), **options)
    lineside = tmp_path / "env/bin/lineside"
    assert not list(tmp_path.glob("env/lib/*/site-packages/sklearn"))

    with subprocess.Popen(
        [lineside, "demo", "--seconds", "100"], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as demo:
        shown = ""
        for line in demo.stdout:
            shown += line
            if "good band" in shown and "trend-up" in shown:
                demo.terminate()
                break
    assert demo.returncode == 0
    assert "The page is at http://127.0.0.1:" in shown
    assert any({"wheel-bolts", "OK", "NOK"} <= set(line.split()) for line in shown.splitlines())
    assert "trend-up" in shown

    assert list(tmp_path.glob("env/lib/*/site-packages/lineside/_data/examples/station.toml"))  # for --station
    assert "papers" in run(lineside, "--help").stdout
    run(lineside, "install", "--root", tmp_path / "root")
    training = subprocess.run(
        [lineside, "train", "pattern", "--out", tmp_path / "m.onnx"], capture_output=True, text=True
    )
    assert (training.returncode, "`train` extra" in training.stderr) == (2, True)


def examples(kind):
    if kind == "tightening":
        rng = np.random.default_rng(7)
        for number, fault in enumerate(itertools.islice(plant.tightenings(), 18)):
            curve = bolt(rng, None if fault == "good" else fault)
            for sample in zip(curve.time_s, curve.angle_deg, curve.torque_nm, strict=True):
                yield {"id": number, **dict(zip(("time_s", "angle_deg", "torque_nm"), sample, strict=True))}
    elif kind == "pattern":
        yield from ({"value": value} for value in np.random.default_rng(7).normal(plant.MEAN_MM, plant.SIGMA_MM, 200))
        yield from ({"value": value} for value in itertools.islice(plant.bores_mm(), 250))
    else:
        yield from itertools.islice(dict(plant.MACHINES.values())[kind](), 150)


@pytest.mark.parametrize("kind", ["tightening", "pattern", "multivariate", "diagnosis", "defect"])
def test_a_shipped_model_gives_the_same_verdicts_on_aarch64(tmp_path, kind):
    python = tool(".tools/aarch64/python", ".ci/aarch64")
    rows = list(examples(kind))
    with (tmp_path / "parts.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    replay = ["replay", tmp_path / "parts.csv", "--model", ROOT / f"exported_models/{kind}.onnx", "--json"]
    here = [verdict["findings"][0] for verdict in json_lines(*replay)]
    there = [json.loads(line)["findings"][0] for line in run(python, "-m", "lineside", *replay).stdout.splitlines()]
    assert {"ok"} < {finding["outcome"] for finding in here} - {"unjudged"}
    assert [(f["outcome"], f["label"]) for f in there] == [(f["outcome"], f["label"]) for f in here]
    assert [f["score"] or 0 for f in there] == pytest.approx([f["score"] or 0 for f in here], rel=2e-3, abs=2e-3)
