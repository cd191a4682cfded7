"""The checks on curves, on two public data sets and beside their rivals:
`python -m tests.benchmarks.tightening [PART...]`.

Every figure comes from the exported model through the check, on curves left out of training. `unjudged` counts as
an alarm on a good curve and as a miss on a bad one. The features and settings were chosen by their results on a
development part, which is trained on here but scored only in the lines marked "all".
"""

import functools
import importlib.util
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import RidgeClassifierCV
from sklearn.preprocessing import scale

from lineside.checks.joint_drift.check import JointDrift
from lineside.synthetic.bolts import FAULTS, bolt
from tests.benchmarks import tightening_drift, tightening_taught
from tests.benchmarks.tightening_data import Data
from tests.support.curves import as_traced, check_of, cut, trained
from tests.support.needs import ROOT, SHARED
from tests.support.rig import lineside

HAS_RIVAL = importlib.util.find_spec("aeon") is not None
SENT = {
    "as recorded": lambda curve: curve,
    "resampled, 16 bits, no time": lambda curve: as_traced(curve, len(curve.torque_nm)),
    "a fifth of the samples": lambda curve: as_traced(curve, len(curve.torque_nm) // 5),
}


class Scored(Data):
    """A data set on which models are trained and judged fold by fold."""

    def outcomes(self, splits, every, *, rival=True):
        """By way of judging: each curve's outcome, or "" where it was in no test part."""
        said = {}
        for train, test in splits:
            groups = self.columns["group"][train].tolist() if "group" in self.columns else None
            labels = np.where(self.bad[train], "bad", "good").tolist()
            check = check_of(trained(self.some(train), labels, groups=groups, false_alarm_every=every))
            for way, send in SENT.items():
                findings = check.judge([send(curve) for curve in self.some(test)])
                said.setdefault(way, np.full(len(test), "", "U8"))[test] = [finding.outcome for finding in findings]
            if rival and HAS_RIVAL:
                alarms = ridge().fit(self.rocket[train], self.bad[train]).predict(self.rocket[test])
                said.setdefault("MiniRocket", np.full(len(test), "", "U8"))[test] = np.where(alarms, "nok", "ok")
        return said

    @functools.cached_property
    def rocket(self):
        from aeon.transformations.collection.convolution_based import MiniRocket

        series = np.zeros((len(self.curves), 1, max(len(curve.torque_nm) for curve in self.curves)), np.float32)
        for row, curve in zip(series, self.curves, strict=True):
            row[0, : len(curve.torque_nm)] = curve.torque_nm
        return scale(MiniRocket(random_state=0).fit(series[self.development]).transform(series), with_mean=False)

    def show(self, title, said, bad):
        print(f"\n{title}")
        lines = [(way, outcomes, ~self.development) for way, outcomes in said.items()]
        if (said["as recorded"][self.development] != "").any():
            lines += [(f"all: {way}", outcomes, True) for way, outcomes in said.items()]
        for way, outcomes, scored in lines:
            good, faults = (outcomes[scored & (outcomes != "") & own] for own in (~bad, bad))
            false, missed = (good != "ok").sum(), (faults != "nok").sum()
            print(
                f"  {way:33} errors {100 * (false + missed) / (len(good) + len(faults)):5.2f} %"
                f"   caught {100 - 100 * missed / len(faults):6.2f} % (missed {missed} of {len(faults)})"
                f"   false alarms {100 * false / len(good):.2f} % ({false} of {len(good)})",
                flush=True,
            )


load = functools.cache(Scored)


def ridge():
    return RidgeClassifierCV(np.logspace(-3, 3, 10))


def folds(data):
    return [(data.fold != fold, data.fold == fold) for fold in range(5)]


def labelled():
    data = load("thread_wear")
    data.show("Thread wear, OK or NOK. Goal: at most 0.27 % errors", data.outcomes(folds(data), 1000), data.bad)


def few_faults():
    data, rng, splits = load("thread_wear"), np.random.default_rng(0), []
    for train, test in folds(data):
        train[rng.permutation(np.flatnonzero(train & data.bad))[30:]] = False
        splits.append((train, test))
    goal = "The same from 30 faults. Goal: 93 % caught, at most 0.3 % false alarms"
    data.show(goal, data.outcomes(splits, 1000), data.bad)


def reused():
    data = load("thread_wear")
    used = data.columns["usage"].astype(int) > 0
    splits = [(train & ~used & ~data.bad, test & ~data.bad) for train, test in folds(data)]
    goal = "Reused threads from fresh ones alone, at 1 in 100. Goal: 99 % caught, at most 3 % false alarms"
    data.show(goal, data.outcomes(splits, 100, rival=False), used)
    data.show("The same at the default of 1 in 1000", data.outcomes(splits, 1000, rival=False), used)


def unfastening():
    data = load("unfastening")
    data.show(
        "Unfastening, five folds, at 1 in 200. Goal: at most 1 % errors", data.outcomes(folds(data), 200), data.bad
    )
    for unseen in ("sizes", "heads"):
        split = data.columns[f"split_unseen_{unseen}"]
        said = data.outcomes([(split == "train", split == "test")], 200)
        data.show(f"Unfastening, unseen {unseen}. Goal: at most 3 % errors", said, data.bad)


def truncated():
    data = load("thread_wear")
    train = data.development & ~data.bad
    check = check_of(trained(data.some(train), groups=data.columns["group"][train].tolist()))
    curves, shares = data.some(~data.development & ~data.bad)[::5], (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
    print(f"\n{len(curves)} good thread-wear curves, cut short: green/nok, and the rest unjudged. Goal: none green")
    print(f"  {'share of the samples lost':34}", *(f"{share:8.0%}" for share in shares))
    for where in ("end", "start", "start, angle counted anew"):
        outcomes = ([f.outcome for f in check.judge([cut(c, where, share) for c in curves])] for share in shares)
        print(f"  at the {where:27}", *(f"{said.count('ok')}/{said.count('nok')}".rjust(8) for said in outcomes))


def speed():
    rng = np.random.default_rng(0)
    check = check_of((ROOT / "exported_models" / "tightening.onnx").read_bytes())
    bolts = [bolt(rng, FAULTS[n // 2 % len(FAULTS)] if n % 2 else None) for n in range(600)]
    curves = [replace(as_traced(curve, 600), time_s=np.arange(600.0)) for curve in bolts]
    judges = {"lineside": lambda curve: check.judge([curve])}
    if HAS_RIVAL:
        from aeon.transformations.collection.convolution_based import MiniRocket

        series = np.array([curve.torque_nm for curve in curves], np.float32)[:, None]
        rocket = MiniRocket(random_state=0).fit(series)
        model = ridge().fit(rocket.transform(series), np.arange(len(curves)) % 2)
        judges["MiniRocket"] = lambda curve: model.predict(rocket.transform(curve.torque_nm[None, None]))
    took_us = {name: [] for name in judges}
    for block in range(0, len(curves), 50):  # in turns, so that both meet the same noise
        for name, judge in judges.items():
            for curve in curves[block : block + 50]:
                start = time.perf_counter()
                judge(curve)
                took_us[name].append(1e6 * (time.perf_counter() - start))
    drift, fresh = JointDrift(1000), [replace(curve) for curve in curves[::2]]
    for curve in fresh:
        check.judge([curve])  # which leaves it aligned, as on a station with both checks
    start = time.process_time()
    for curve in fresh:
        drift.judge([curve])
    drift_us = 1e6 * (time.process_time() - start) / len(fresh)
    print("\nOne simulated curve of 600 samples, from arrays to finding, median. Goal: 4 times as fast as MiniRocket")
    for kind, own in (("good", slice(0, None, 2)), ("faulty, with its reason", slice(1, None, 2))):
        ours_us, *rival_us = (np.median(times[own]) for times in took_us.values())
        beside = "".join(f"   MiniRocket {us:.0f} us: {us / ours_us:.1f} times as fast" for us in rival_us)
        print(f"  {kind:28} {ours_us:.0f} us{beside}")
    print(f"  {'joint-drift adds, mean':28} {drift_us:.0f} us")


def training():
    folder = SHARED / "data" / "thread_wear"
    with tempfile.TemporaryDirectory() as out:
        start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        labels = ("--labels", folder / "labels.csv")
        lineside("train", "tightening", folder / "curves.csv.gz", *labels, "--out", Path(out) / "m.onnx")
        took_s, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"\nTraining on 3,500 curves, reading included. Goal: about a minute\n  {took_s:.0f} s ({cpu_s:.0f} s of CPU)"
    )


PARTS = {
    part.__name__: part
    for part in (
        *(labelled, few_faults, reused, unfastening, truncated, speed, training),
        *(tightening_taught.thirty, tightening_taught.more_curves, tightening_taught.positions),
        *(tightening_taught.teaching, tightening_drift.wear, tightening_drift.drift_budget),
    )
}
SIMULATED = ("speed", "positions")

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"the parts are {', '.join(PARTS)}")
    if not HAS_RIVAL:
        print("aeon is not installed, so MiniRocket is left out; `make bench` has it.")
    for name in sys.argv[1:] or PARTS:
        if name in SIMULATED or (SHARED / "data" / "thread_wear").exists():
            PARTS[name]()
        else:
            print(f"{name} is skipped: its data is not in the shared folder (see docs/development.md)")
