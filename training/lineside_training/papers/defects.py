"""Improved MDSMOTE with a particle-swarm-tuned SVM, beside Borderline-SMOTE and plain MDSMOTE (Xiao et al.)."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import MinMaxScaler

from lineside.checks.defect.features import Preparer
from lineside.core.errors import UserError
from lineside.core.records import Floats
from lineside.files.options import DEFAULTS
from lineside.files.table import read_table
from lineside_training.estimators.balanced_svm import BalancedSVM
from lineside_training.estimators.mdsmote import MDSMOTE, BorderlineSMOTE
from lineside_training.estimators.progress import progress
from lineside_training.estimators.swarm import ParticleSwarmSearch
from lineside_training.flow.call import Call
from lineside_training.flow.load import load
from lineside_training.jobs.job import Job
from lineside_training.jobs.tables import tabulate
from lineside_training.kinds.defect.inputs import Mask, plain_inputs, thinned
from lineside_training.kinds.defect.recipe import example
from lineside_training.papers.result import Figure, Reproduction, Trial

IMPROVED = "improved MDSMOTE"
SAMPLERS = {"Borderline-SMOTE": BorderlineSMOTE(), "MDSMOTE": MDSMOTE(improved=False), IMPROVED: MDSMOTE()}
GAINS = {  # published, in percentage points, of the improved method over each rival
    "accuracy": {"Borderline-SMOTE": 4.94, "MDSMOTE": 2.47},
    "F-measure": {"Borderline-SMOTE": 4.32, "MDSMOTE": 1.79},
    "G-mean": {"Borderline-SMOTE": 3.21, "MDSMOTE": 1.34},
}
GOOD_PARTS, DEFECTS = 600, 60
PATIENCE = 3  # steps without a gain, after which the swarm stops
# The column that holds the result, and those that give it away. The second is the layout of AI4I 2020.
LAYOUTS = {"label": (), "Machine failure": ("TWF", "HDF", "PWF", "OSF", "RNF")}


def run(trial: Trial) -> Reproduction:
    """Compare the three samplers, on the named data set or on simulated instrument clusters."""
    job = _named_set(trial.data) if trial.data else _simulated()
    table = tabulate(job, missing=True)
    matrix, defect = table.columns.one_hot(table.matrix), ~job.good[table.kept]
    if min(defect.sum(), (~defect).sum()) < 20:
        raise UserError(f"{trial.data}: it takes 20 good parts and 20 defects")
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    for seed in progress(trial.seeds, "seeds"):
        order = np.random.default_rng(seed).permutation(len(defect))
        rows = order[thinned(defect[order], *((100, 20) if trial.quick else (GOOD_PARTS, DEFECTS)))]
        for key, value in _compare_samplers(matrix[rows], defect[rows], seed, trial.quick).items():
            values[key].append(100 * value)
    figures = []
    for measure, gains in GAINS.items():
        figures += [Figure(measure, name, values[measure, name]) for name in SAMPLERS]
        for rival, published in gains.items():
            gain = np.subtract(values[measure, IMPROVED], values[measure, rival]).tolist()
            figures.append(Figure(measure, f"gain over {rival}", gain, published, unit="points"))
    source = trial.data.name if trial.data else "our simulated instrument clusters"
    return Reproduction(
        title="Defect prediction: improved MDSMOTE and PSO-SVM (Xiao et al.)",
        data=f"the paper's is private. A run draws {GOOD_PARTS} good parts and {DEFECTS} defects from {source}.",
        figures=figures,
        notes=[
            f"The swarm has the paper's 20 particles and at most its 100 steps, but stops after {PATIENCE} without a "
            "gain. As in the paper, its fitness is accuracy on the balanced training set. The paper does not say "
            "whether it tests on made-up defects too; here the test set holds only real rows."
        ],
    )


def _simulated() -> Job:
    records, labels = example(0)
    return Job(records=records, labels=labels, good_label="pass")


def _named_set(path: Path) -> Job:
    """Read the table that `--data` names, without the columns that give its result away."""
    table = read_table(path, DEFAULTS)
    for column, giveaways in LAYOUTS.items():
        if table.find(column):
            ignore = tuple(filter(table.find, giveaways))
            return load(Call(out=Path(), files=(path,), label_column=column, ignore=ignore)).jobs[0]
    raise UserError(f"{path}: the result of the test must be in a column named {' or '.join(map(repr, LAYOUTS))}")


def _compare_samplers(matrix: Floats, defect: Mask, seed: int, quick: bool) -> dict[tuple[str, str], float]:
    """Train on four fifths of the parts with each sampler, and return the test scores by measure and sampler."""
    train, test, train_defect, truth = train_test_split(
        matrix, defect, test_size=0.2, stratify=defect, random_state=seed
    )
    filled = Preparer(plain_inputs(train)).filled
    scaler = MinMaxScaler().fit(filled(train))
    train, test = scaler.transform(filled(train)), scaler.transform(filled(test))
    found = {}
    for name, sampler in SAMPLERS.items():
        swarm = ParticleSwarmSearch(
            BalancedSVM(),
            {"C": (0.1, 100), "gamma": (0.1, 100)},
            scoring="accuracy",
            cv=StratifiedKFold(3, shuffle=True, random_state=seed),
            particles=3 if quick else 20,
            steps=1 if quick else 100,
            patience=PATIENCE,
            n_jobs=None if quick else -1,
            random_state=seed,
        )
        balanced = clone(sampler).set_params(random_state=seed).fit_resample(train, train_defect)
        predicted = swarm.fit(*balanced).predict(test)
        found["accuracy", name] = float((predicted == truth).mean())
        found["F-measure", name] = f1_score(truth, predicted, zero_division=0)
        found["G-mean", name] = float(np.sqrt(recall_score(truth, predicted, average=None).prod()))
    return found
