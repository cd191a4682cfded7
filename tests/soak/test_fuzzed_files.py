"""`make soak`: damaged files of every kind are read or refused, and never crash or hang a command."""

import gzip
import io
import logging
import random
import zipfile

import pytest
from click.testing import CliRunner

from lineside.cli import main
from tests.support.stations import SOURCES, limits
from tests.support.tables import csv_text, dfq_text, save, save_workbook

PARTS = [["id", "time", "position", "value [mm]", "unit", "state"]]
PARTS += [[n, f"2025-03-14 08:{59 - n}", n % 2, 1.5 + n / 1000, "mm", "ok"] for n in range(12)]
SECTION = [
    ["Serial", 17],
    ["Dim", "Axis", "value", "Dev"],
    ["", "", "mm", "mm"],
    ["L1", "D", 1.5, 0.1],
    ["L2", "X", 1.6],
]
EXPORT = [["seq", "station", "source", "outcome", "reason", "cancelled", "value [mm]", "peak_torque_nm"]]
EXPORT += [
    row
    for n in range(4)
    for row in ([n, "op", "bore", "ok", "", "false", 1 + n / 9, ""], [n, "op", "tool", "nok", "x", "", "", 4])
]
SAMPLES = [[n / 100, n * 12, n * (1 + bolt) / 2, 1 + n // 6, 30 - n] for bolt in range(2) for n in range(10)]
TEXTS = {
    "parts.csv": csv_text(PARTS),
    "german.csv": csv_text(PARTS, ";").replace("1.5", "1,5"),
    "sections.csv": csv_text([*SECTION, ["Mean", "", 1.55], [], *SECTION], "\t"),
    "export.csv": csv_text(EXPORT),
    "curves.csv": csv_text(
        [
            ["id", "time_s", "angle", "torque [Ncm]", "step", "depth"],
            *([n // 10, *row] for n, row in enumerate(SAMPLES)),
        ]
    ),
    "curve.csv": csv_text([["time", "angle", "torque", "Nr", "depth"], *SAMPLES[:10]]),
    "curve_sections.csv": "".join(
        f"Result ID,{n}\nPset,2\nStatus,NOK\nDate,2025-03-1{5 - n}\n"
        + csv_text([["time", "angle", "torque"], *(row[:3] for row in SAMPLES[:10])])
        for n in range(3)
    ),
    "shifts.csv": "".join(csv_text([["Program", n], PARTS[0], *PARTS[n::2], ["3 Sigma", "", "", 0.1]]) for n in (2, 1)),
    "lines.dfq": "K2110/0 1\n" + dfq_text(["value", "b"], [(1.5 + n / 100, None if n % 3 else 2.0) for n in range(9)]),
    "fields.dfq": dfq_text(["value", "b"], [(1.5 + n / 100, None if n % 3 else 2.0) for n in range(9)], True),
}
PIECES = [
    *(bytes([byte]) for byte in b',;\t"\n\r \0-.019/:K\x0f\x14\xff'),
    b"1e308",
    b"-1e308",
    b"9" * 30,
    b"Mean",
    b"id",
]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4, 10])):
        start, other = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1)
        new = rng.choice([b"", rng.choice(PIECES), rng.choice(PIECES), content[other : other + rng.randrange(60)]])
        content[start : start + rng.choice([0, 1, 1, 3, 40, 400])] = new
    return bytes(content)


def damaged_inside(content, rng):
    """A workbook whose archive is whole, so that the damage reaches its reader."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(packed, "w") as new:
        chosen = rng.choice([name for name in old.namelist() if "sheet" in name or "content" in name or "book" in name])
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng) if name == chosen else old.read(name))
    return packed.getvalue()


def try_commands(path, statuses):
    line = save(path.parent, f"{SOURCES}\nstations.op.checks = [{limits('bore')}, {limits('tool')}]", "line.toml")
    source = "tool" if "curve" in path.name else "bore"
    for args in (["chart", "--low", "1", "--out", path.parent / "a.html"], ["replay", "--config", line]):
        done = CliRunner().invoke(main, [*map(str, args), str(path), "--source", source])
        assert done.exit_code in (0, 2), f"{path.read_bytes()!r}: {done.exception!r}"
        statuses.append(done.exit_code)


@pytest.fixture
def statuses():
    logging.disable()
    yield (found := [])
    logging.disable(logging.NOTSET)
    print(f"\n{found.count(0):,} read and {found.count(2):,} refused")
    assert 0 in found and 2 in found


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", [*TEXTS, "parts.csv.gz"])
def test_damaged_text(tmp_path, statuses, name):
    rng, content = random.Random(name), TEXTS[name.removesuffix(".gz")].encode()
    for _ in range(1500):
        changed = damaged(gzip.compress(content, mtime=0) if name.endswith(".gz") else content, rng)
        try_commands(save(tmp_path, changed, name), statuses)


@pytest.mark.parametrize("name", ["book.xlsx", "book.xls", "book.ods"])
def test_damaged_workbooks(tmp_path, statuses, name):
    rng = random.Random(name)
    content = save_workbook(tmp_path / name, {"Cover": [["Report"]], "Parts": PARTS}, merged=["C2:C3"]).read_bytes()
    for number in range(200):
        changed = damaged(content, rng) if name.endswith(".xls") or number % 4 == 0 else damaged_inside(content, rng)
        try_commands(save(tmp_path, changed, name), statuses)
