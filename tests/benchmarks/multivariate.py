"""The multivariate check beside Hotelling's chart and PCA: `python -m tests.benchmarks.multivariate [PART...]`."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lineside_training.kinds.multivariate import recipe
from lineside_training.papers.mixed_data import mixed_rows
from tests.benchmarks import long_tails, real_data
from tests.benchmarks.tables import alarms, replay, train, write_table
from tests.support import row_models
from tests.support.needs import SHARED

SIZE, EVERY = 10, 370
SHIFTS = {
    "normal +1σ": (1, 0, 0), "flag +1σ": (0, 1, 0), "count +1σ": (0, 0, 1), "normal and flag": (1, 1, 0),
    "normal and count": (1, 0, 1), "flag and count": (0, 1, 1), "all three": (1, 1, 1), "normal −1σ": (-1, 0, 0),
    "count −1σ": (0, 0, -1),
}  # fmt: skip
ONSET = 160  # in Tennessee Eastman's test runs


def mixed(folder):
    names = ["normal", "flag", "count"]
    for rho in (0.3, 0.7):
        rng = np.random.default_rng(2027)
        good = mixed_rows(rng, 3500 * SIZE, rho)
        options = "--subgroup", SIZE, "--false-alarm-every", EVERY * SIZE
        model = train("multivariate", write_table(folder / "good.csv", names, good.tolist()), *options)
        sets = {"good": mixed_rows(rng, 60_000 * SIZE, rho)}
        sets |= {name: mixed_rows(rng, 2000 * SIZE, rho, shift) for name, shift in SHIFTS.items()}
        sets["normal σ doubled"] = mixed_rows(rng, 2000 * SIZE, rho) * [2, 1, 1]
        rows = np.vstack(list(sets.values()))
        scores, warned = replay(model, write_table(folder / "test.csv", names, rows.round(4).tolist()))
        means = rows.reshape(-1, SIZE, 3).mean(axis=1) - good.mean(axis=0)
        both = np.array([scores[SIZE - 1 :: SIZE], (means @ np.linalg.inv(np.cov(good.T)) * means).sum(axis=1)])
        unchanged, *faults = np.split(both, np.cumsum([len(rows) // SIZE for rows in sets.values()])[:-1], axis=1)
        limits = np.quantile(unchanged, 1 - 1 / EVERY, axis=1, keepdims=True)
        print(f"\nMixed data, ρ {rho}, both at 1 false alarm in {EVERY} subgroups of {SIZE}")
        print(f"  {'':18} lineside  Hotelling  ratio  goal")
        for name, found in zip(list(sets)[1:], faults, strict=True):
            ours, theirs = (found > limits).mean(axis=1)
            print(f"  {name:18} {ours:8.2f} {theirs:10.2f} {ours / theirs:6.2f} {0.9 if name in SHIFTS else 2:5}")
        own = unchanged.shape[1] / alarms(warned[: len(sets["good"])])
        print(f"  its own threshold gave 1 false alarm in {own:.0f} subgroups")


def tennessee(folder):
    data = SHARED / "data/tennessee_eastman"
    if not data.exists():
        print(f"\nTennessee Eastman is not in {data}")
        return
    names = [f"xmeas_{n}" for n in range(1, 42)] + [f"xmv_{n}" for n in range(1, 12)]
    good = np.loadtxt(data / "d00.dat.gz").T
    runs = [np.loadtxt(data / f"d{fault:02}_te.dat.gz") for fault in range(22)]
    model = train("multivariate", write_table(folder / "d00.csv", names, good.tolist()))
    replayed = [replay(model, write_table(folder / "run.csv", names, run.tolist())) for run in runs]
    scores, warned = map(np.array, zip(*replayed, strict=True))

    variances, axes = np.linalg.eigh(np.corrcoef(good.T))
    parts = np.square((np.array(runs) - good.mean(axis=0)) / good.std(axis=0, ddof=1) @ axes)
    charts = {"PCA T²": (parts / variances)[..., -11:].sum(-1), "PCA Q": parts[..., :-11].sum(-1), "lineside": scores}
    signals = {name: found > np.sort(found[0])[-10] for name, found in charts.items()}
    print(f"\nTennessee Eastman, limits at 1 % of d00_te\n  {'':28} missed  false alarms before the faults")
    for name, signal in (signals | {"lineside, its own threshold": warned}).items():
        print(f"  {name:28} {1 - signal[1:, ONSET:].mean():6.1%}  {signal[1:, :ONSET].mean():6.1%}")
    print(f"  {'goal':28} {0.19:6.1%}  {0.02:6.1%}")
    print("  missed, % of each fault:", *(f"{100 - 100 * run[ONSET:].mean():.0f}" for run in signals["lineside"][1:]))


def sizes(folder):
    print("\nCorrelated variables with an autocorrelation of 0.5, at a budget of 1000")
    print("  variables  rows  training, s  replay, rows/s  false alarm every")
    for k, count in ((2, 2000), (10, 2000), (10, 20_000), (100, 2000), (100, 20_000)):
        rng, names = np.random.default_rng(k), [f"x{n}" for n in range(k)]
        rows = rng.normal(size=(count + 30_000, k)) + rng.normal(size=(count + 30_000, 1))
        for row in range(1, len(rows)):
            rows[row] += 0.5 * rows[row - 1]
        good = write_table(folder / "good.csv", names, rows[:count].round(3).tolist())
        later = write_table(folder / "later.csv", names, rows[count:].round(3).tolist())
        started = time.monotonic()
        model = train("multivariate", good)
        trained = time.monotonic()
        _, warned = replay(model, later)
        rate, every = len(warned) / (time.monotonic() - trained), len(warned) / max(alarms(warned), 1)
        print(f"  {k:9} {count:5} {trained - started:12.1f} {rate:15,.0f} {every:18,.0f}")


def pump(folder):
    print(
        "\nPump bench: each file's first 400 rows train, and the rest are judged. Goal: F1 0.80, at most 20 % flagged"
    )
    everything = []
    for name, files in real_data.PUMP_FILES.items():
        pooled = []
        for file in files:
            names, rows, faulty = real_data.pump(file)
            model = train("multivariate", write_table(folder / "good.csv", names, rows[:400].tolist()))
            _, warned = replay(model, write_table(folder / "later.csv", names, rows[400:].tolist()))
            pooled.append(np.array([warned, faulty[400:]]))
            print(f"    {file:12}", pump_figures(pooled[-1:]))
        print(f"  {name:14}", pump_figures(pooled))
        everything += pooled
    print(f"  {'all':14}", pump_figures(everything))
    before = np.concatenate([warned[: faulty.argmax()] for warned, faulty in everything])
    after = np.concatenate([warned[np.flatnonzero(faulty)[-1] + 1 :] for warned, faulty in everything])
    print(f"  good rows flagged before the fault {before.mean():.1%}, and after it {after.mean():.1%}")


def pump_figures(pooled):
    warned, faulty = np.hstack(pooled)
    f1 = 2 * (warned & faulty).sum() / (warned.sum() + faulty.sum())
    return f"F1 {f1:.3f}, faulty rows flagged {warned[faulty].mean():6.1%}, good rows {warned[~faulty].mean():6.1%}"


def tails(_):
    def judged(good, later):
        return row_models.warned(row_models.check(row_models.trained(recipe, good)[0]).judge(later))

    long_tails.report(judged, lambda flags: np.flatnonzero(np.diff(flags, prepend=False) & flags))


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (mixed, tennessee, sizes, pump, tails)}
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[1:] or PARTS:
            try:
                PARTS[chosen](Path(scratch))
            except FileNotFoundError as error:
                print(f"\n{chosen}: there is no {error.filename}")
