"""The arithmetic of the scores. docs/evaluation.md defines each."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.stats import entropy, rankdata

Floats = NDArray[np.floating]

_LASSO = 0.02
_BINS = 8


def purities(changes: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Sliders, their factors and their purities, for changes [sliders, subjects, factors].

    Squares are taken for each subject, so that no leaks cancel. The matching is one to one.
    """
    squares = np.square(changes).sum(1)
    shares = squares / (squares.sum(1, keepdims=True) + 1e-12)
    sliders, factors = linear_sum_assignment(shares, maximize=True)
    return sliders, factors, shares[sliders, factors]


def dci(codes: Floats, factors: Floats) -> tuple[float, float, float]:
    """Disentanglement, completeness and informativeness (Eastwood and Williams, 2018).

    Importances are the sizes of lasso weights. Informativeness is R squared on a fifth of the rows.
    """
    x, y = ((a - a.mean(0)) / (a.std(0) + 1e-12) for a in (codes, factors))
    kept = len(x) // 5
    gram, target = (x[kept:].T @ a[kept:] / (len(x) - kept) for a in (x, y))
    weights, step = np.zeros_like(target), 1 / np.linalg.norm(gram, 2)
    for _ in range(300):
        weights -= step * (gram @ weights - target)
        weights = np.sign(weights) * np.maximum(np.abs(weights) - step * _LASSO, 0)
    importance = np.abs(weights) + 1e-12
    disentanglement, completeness = (
        np.average(1 - entropy(a, base=max(2, a.shape[1]), axis=1), weights=a.sum(1))
        for a in (importance, importance.T)
    )
    residual = np.square(x[:kept] @ weights - y[:kept]).mean(0) / (y[:kept].var(0) + 1e-12)
    return float(disentanglement), float(completeness), float(1 - residual.mean())


def mig(codes: Floats, factors: Floats) -> float:
    """The mutual information gap (Chen et al., 2018), with bins that hold equal counts."""
    x, y = (
        np.eye(_BINS)[(rankdata(a, "min", axis=0).astype(int) - 1) * _BINS // len(a)]
        for a in (codes, factors)
    )
    joint = np.einsum("nca,nfb->cfab", x, y, optimize=True).reshape(x.shape[1], y.shape[1], -1)
    of_codes, of_factors = entropy(x.sum(0), axis=1), entropy(y.sum(0), axis=1)
    shared = of_codes[:, None] + of_factors - entropy(joint, axis=2)
    *_, second, best = np.sort(np.vstack([shared, 0 * shared[:1]]), 0)
    return float(np.mean((best - second) / (of_factors + 1e-12)))


def frechet_distance(a: Floats, b: Floats) -> float:
    """Between the Gaussians that fit two sets of features [N, D]."""
    x, y = ((s - s.mean(0)).astype(np.float64) / np.sqrt(len(s) - 1) for s in (a, b))
    (_, x), (_, y) = np.linalg.qr(x), np.linalg.qr(y)  # the same covariances from at most D rows
    overlap = np.linalg.svd(x @ y.T, compute_uv=False).sum()
    apart = np.square(a.mean(0) - b.mean(0)).sum()
    return float(apart + np.square(x).sum() + np.square(y).sum() - 2 * overlap)


def kernel_distance(a: Floats, b: Floats) -> float:
    """The unbiased squared MMD with the cubic kernel of KID (Binkowski et al., 2018)."""

    def kernel(x: Floats, y: Floats) -> Floats:
        return (x.astype(np.float64) @ y.T / x.shape[1] + 1) ** 3

    within = [kernel(s, s)[~np.eye(len(s), dtype=bool)].mean() for s in (a, b)]
    return float(sum(within) - 2 * kernel(a, b).mean())
