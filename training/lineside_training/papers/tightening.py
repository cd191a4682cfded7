"""An et al.: improved SMOTE and a weighted forest on the last 22 degrees of a tightening."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from lineside.checks.tightening.features import NAMES, RAMP_BINS, Featuriser
from lineside.core.aligned import Aligned
from lineside.core.errors import UserError
from lineside.core.records import Curve, Floats
from lineside.files.dataset import read_labelled
from lineside.synthetic.bolts import FAULTS, bolt
from lineside_training.estimators.improved_smote import ImprovedSMOTE
from lineside_training.estimators.progress import progress
from lineside_training.estimators.weighted_forest import WeightedForest
from lineside_training.jobs.labels import good_label
from lineside_training.kinds.tightening.views import choose_windows
from lineside_training.papers.result import Figure, Reproduction, Trial

FAULT_SHARE = 200 / 18_800  # of the good curves that are trained on
TEST_GOOD, TEST_FAULTS = 521, 79
BOTH = "improved SMOTE, weighted forest"
MEASURES = ("faults caught", "false alarms", "G-mean", "kappa", "AUC")
_PUBLISHED: dict[tuple[str, str], float | str] = {
    ("faults caught", BOTH): 100 * 74 / 79,
    ("false alarms", BOTH): 0,
    ("G-mean", "SMOTE, weighted forest"): "plain + 3.6",
    ("kappa", "SMOTE, weighted forest"): "plain + 8.2",
    ("AUC", "SMOTE, weighted forest"): "plain + 3.8",
    **{(measure, "improved SMOTE, plain forest"): "plain + > 3" for measure in MEASURES[2:]},
}


def run(trial: Trial) -> Reproduction:
    """Compare both samplers and both forests, on the named curves or on simulated bolts."""
    curves, bad, groups = _read(trial.data) if trial.data else _simulated(900 if trial.quick else 5000)
    rows = _features(curves, bad)
    runs = [_experiment(rows, bad, groups, seed, 9 if trial.quick else 159) for seed in progress(trial.seeds, "seeds")]
    return Reproduction(
        title="Improved SMOTE and a weighted random forest (An et al.)",
        data=f"The paper's is private. Instead: {len(curves):,} "
        + (f"curves from {trial.data.name}." if trial.data else "simulated bolts, with six kinds of fault."),
        figures=[
            Figure(measure, method, [100 * one[method][place] for one in runs], _PUBLISHED.get((measure, method)))
            for place, measure in enumerate(MEASURES)
            for method in runs[0]
        ],
        notes=[
            "As in the paper, 1 % of the training curves are faults, the test has up to 521 good curves and 79 faults, "
            "and the majority of 159 trees decides. Its bins from 36 to 58 degrees are taken as the last 22.",
            "Its table is lost from the text, which gives only the gains over SMOTE with a plain forest. So are the "
            "number of neighbours (5 here) and the weights' formula, ln((1 + kappa) / (1 - kappa)) here.",
        ],
    )


def _simulated(good: int) -> tuple[list[Curve], NDArray[np.bool_], NDArray[Any]]:
    """Return simulated curves, which of them are bad, and their groups: each curve is its own."""
    rng = np.random.default_rng(0)
    faults = [None] * good + list(FAULTS) * (good // 80)
    return [bolt(rng, fault) for fault in faults], np.arange(len(faults)) >= good, np.arange(len(faults))


def _read(folder: Path) -> tuple[list[Curve], NDArray[np.bool_], NDArray[Any]]:
    """Return a folder's whole curves, which of them are bad, and their groups."""
    files = sorted(folder.glob("curves.csv*"))
    if not files or not (folder / "labels.csv").is_file():
        raise UserError(f"--data {folder}: tightening takes a folder with curves.csv or curves.csv.gz, and labels.csv")
    data = read_labelled(files[:1], labels=folder / "labels.csv", curves=True)
    labels, groups = data.labels or [], data.groups or [record.id for record in data.records]
    good = good_label(labels, None, required=False) or max(sorted(set(labels)), key=labels.count)
    whole = {place: r for place, r in enumerate(data.records) if isinstance(r, Curve) and not (r.fault or r.flaw())}
    return list(whole.values()), np.array(labels)[list(whole)] != good, np.array(groups)[list(whole)]


def _features(curves: list[Curve], bad: NDArray[np.bool_]) -> Floats:
    """Return the paper's features: lineside's denoised bins, one degree wide and off their logarithmic scale."""
    aligned = [Aligned(curve) for curve in curves]
    windows = choose_windows([aligned[place] for place in np.flatnonzero(~bad)[:200]])
    features = Featuriser(replace(windows, before_deg=RAMP_BINS, after_deg=0))
    return np.asarray(np.sinh([features(curve)[NAMES == "denoised"] for curve in aligned]))


def _experiment(
    rows: Floats, bad: NDArray[np.bool_], groups: NDArray[Any], seed: int, trees: int
) -> dict[str, tuple[float, ...]]:
    """Hold out a quarter of the groups, and return the MEASURES of each pairing of sampler and forest."""
    rng = np.random.default_rng(seed)
    held = np.isin(groups, rng.permutation(np.unique(groups))[::4])
    good, faults, test_good, test_faults = (
        rng.permutation(np.flatnonzero(side & kind)) for side in (~held, held) for kind in (~bad, bad)
    )
    if min(len(good), len(faults), len(test_good), len(test_faults)) < 2:
        raise UserError("the data has too few good curves, faults or groups to hold a quarter out")
    train = np.concatenate([good, faults[: max(round(FAULT_SHARE * len(good)), 2)]])
    test = np.concatenate([test_good[:TEST_GOOD], test_faults[:TEST_FAULTS]])
    results = {}
    for sampler, directions in (("SMOTE", 1), ("improved SMOTE", None)):
        balanced = ImprovedSMOTE(directions=directions, random_state=seed).fit_resample(rows[train], bad[train])
        weighted = WeightedForest(n_estimators=trees, n_jobs=-1, random_state=seed).fit(*balanced)
        plain = copy.copy(weighted)  # the same trees, so that only the weights differ
        plain.weights_ = np.full(trees, 1 / trees)
        for name, forest in (("plain", plain), ("weighted", weighted)):
            results[f"{sampler}, {name} forest"] = _measures(bad[test], forest.predict_proba(rows[test])[:, 1])
    return results


def _measures(bad: NDArray[np.bool_], vote: Floats) -> tuple[float, ...]:
    """Return the MEASURES, in their order, where a vote above a half is an alarm."""
    alarm = vote > 0.5
    caught, false = alarm[bad].mean(), alarm[~bad].mean()
    return caught, false, np.sqrt(caught * (1 - false)), cohen_kappa_score(bad, alarm), roc_auc_score(bad, vote)
