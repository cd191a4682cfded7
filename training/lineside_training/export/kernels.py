"""Writes Gaussian-kernel machines as two matrix products and an `Exp`, many times faster than ONNX's SVM operators.

Each function takes a fitted estimator, or a pipeline that ends in one after scalers and PCA, and adds it to a graph.
It returns the name of the result.
"""

from itertools import combinations
from typing import Any

import numpy as np
from onnx import TensorProto
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from lineside.core.records import Floats
from lineside_training.estimators.spaces import LinearMap
from lineside_training.export.graph import FEATURES, Graph

_AFFINE = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, PCA, LinearMap)


def svm(graph: Graph, model: Any, tensor: str = FEATURES) -> str:
    """Add an RBF SVC's `decision_function`: one column, or one for each pair of classes, as "ovo" orders them."""
    steps, svc = _split(model)
    if svc.kernel != "rbf":
        raise ValueError(f"only an RBF kernel is exported this way, not {svc.kernel!r}")
    pairs = list(combinations(range(len(svc.classes_)), 2))
    owner = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
    weights = np.zeros((len(owner), len(pairs)))
    for pair, (first, second) in enumerate(pairs):
        weights[owner == first, pair] = svc.dual_coef_[second - 1, owner == first]
        weights[owner == second, pair] = svc.dual_coef_[first, owner == second]
    powers = exponents(graph, tensor, svc.support_vectors_, svc._gamma, steps)
    return weighted_sum(graph, powers, weights, svc.intercept_)


def votes(graph: Graph, decisions: str, classes: int) -> str:
    """Add how many pairs each class wins, from the output of `svm`. `predict` answers with the first of the most."""
    pairs = list(combinations(range(classes), 2)) if classes > 2 else [(1, 0)]  # scikit-learn flips a lone pair
    swing, start = np.zeros((len(pairs), classes)), np.zeros(classes)
    for pair, (winner, loser) in enumerate(pairs):
        swing[pair, winner], swing[pair, loser] = 1, -1
        start[loser] += 1
    return graph.op("Gemm", graph.op("Cast", graph.op("Greater", decisions, 0.0), to=TensorProto.FLOAT), swing, start)


def svdd(graph: Graph, model: Any, tensor: str = FEATURES) -> str:
    """Add an SVDD's `decision_function`, as one column: positive inside the sphere."""
    steps, sphere = _split(model)
    powers = exponents(graph, tensor, sphere.support_vectors_, sphere.gamma_, steps)
    return weighted_sum(graph, powers, 2 * sphere.dual_coef_[:, None], np.array([-2 * sphere.level_]))


def remoteness(graph: Graph, model: Any, tensor: str = FEATURES) -> str:
    """Add an SVDD's `remoteness`, as one column. It is the score to calibrate, as it keeps growing far outside."""
    steps, sphere = _split(model)
    own = sphere.dual_coef_ > 0
    powers = exponents(graph, tensor, sphere.support_vectors_[own], sphere.gamma_, steps)
    nearest = graph.op("ReduceMax", powers, graph.constant([1], np.int64))
    rest = weighted_sum(graph, graph.op("Sub", powers, nearest), sphere.dual_coef_[own, None], np.zeros(1))
    return graph.op("Sub", graph.op("Sub", np.log(sphere.level_), nearest), graph.op("Log", rest))


def exponents(graph: Graph, tensor: str, vectors: Floats, gamma: float, steps: tuple[Any, ...] = ()) -> str:
    """Add −γ‖x − s‖² for each row x, after the affine `steps`, and each of the `vectors` s."""
    # Expanding the square far from the origin would lose a gauge's last digits in float32.
    centre = vectors.mean(axis=0, keepdims=True)
    for step in reversed(steps):
        centre = step.inverse_transform(centre)
    centre = centre.astype(np.float32).astype(np.float64)
    moved, matrix = centre, np.eye(centre.shape[1])
    for step in steps:
        moved, matrix = step.transform(moved), _linear_part(step, matrix)
    matrix, vectors = matrix * np.sqrt(gamma), (vectors - moved) * np.sqrt(gamma)

    rows = graph.op("Sub", tensor, centre[0])
    rotated = any(isinstance(step, PCA | LinearMap) for step in steps)
    rows = graph.op("MatMul", rows, matrix) if rotated else graph.op("Mul", rows, np.diag(matrix))
    rows = graph.op("Concat", rows, graph.op("ReduceSumSquare", rows, graph.constant([1], np.int64)), axis=1)
    return graph.op("Gemm", rows, np.vstack([2 * vectors.T, -np.ones(len(vectors))]), -(vectors**2).sum(axis=1))


def weighted_sum(graph: Graph, powers: str, weights: Floats, offsets: Floats) -> str:
    """Add exp(powers) @ weights + offsets."""
    if weights.shape[1] > 1:
        return graph.op("Gemm", graph.op("Exp", powers), weights, offsets)
    # onnxruntime pads a lone column of weights to sixteen, but not a lone row.
    across = graph.op("Gemm", weights.T, graph.op("Exp", powers), offsets, transB=1)
    return graph.op("Reshape", across, graph.constant([-1, 1], np.int64))


def _linear_part(step: Any, matrix: Floats) -> Floats:
    """Return the matrix followed by what this step multiplies by."""
    if isinstance(step, LinearMap):
        return matrix @ step.matrix_
    if isinstance(step, PCA):
        spread = np.sqrt(step.explained_variance_) if step.whiten else 1
        return np.asarray(matrix @ step.components_.T / spread)
    scale = 1 if step.scale_ is None else step.scale_
    return np.asarray(matrix * scale if isinstance(step, MinMaxScaler) else matrix / scale)


def _split(model: Any) -> tuple[tuple[Any, ...], Any]:
    """Return a pipeline's affine steps, and its estimator."""
    *steps, last = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    for step in steps:
        if not isinstance(step, _AFFINE) or getattr(step, "clip", False):
            raise ValueError(f"{step} cannot be folded into the kernel: add it to the graph first")
    return tuple(steps), last
