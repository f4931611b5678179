"""Bayesian linear regression for each arm: exact sums, and a posterior that follows each round.

A round is the row (1, context - origin, reward - origin), where the origin is the first round, so
that a large offset costs no precision. All but its last entry are the inputs.

The posterior is kept as a square root, which rounding cannot make indefinite, and is updated by
Potter's formula. `refit` works it out anew from the sums, so errors never build up.
"""

import math
from typing import NamedTuple

import numpy as np

from ots_gym import checks
from ots_gym.jit.compiled import disjoint, kernel, reduction

ROUNDS, FITTED_AT, REFIT_AT = range(3)
_UNROLL = 4  # rows of `roots` in one pass, which saves loads and stores


class Regression(NamedTuple):
    """The data and the posterior. Arms lie side by side in `roots`, so that loops are long."""

    origin: np.ndarray  # [feature, then reward]
    extremes: np.ndarray  # [least | greatest, feature], less the origin
    sums: np.ndarray  # [arm, entry, entry]: of each row times itself
    pulls: np.ndarray  # [arm]
    clock: np.ndarray  # ROUNDS, FITTED_AT, REFIT_AT
    weights: np.ndarray  # [input, arm]: the posterior mean
    roots: np.ndarray  # [input, arm x input]: an arm's covariance is noise^2 root root'
    noise: np.ndarray  # [1]: its standard deviation


class Prior(NamedTuple):
    """Each arm's weights start as N(mean, noise^2 root root')."""

    mean: np.ndarray  # [input]
    root: np.ndarray  # [input, input]
    noise: float


def new_regression(n_features: int, n_arms: int) -> Regression:
    """Return a regression with no data, which `refit` must give a prior."""
    n_inputs = n_features + 1
    what = f"an agent for {n_features:,} features and {n_arms:,} arms"
    checks.memory(what, 64 * (n_arms + 1) * (n_inputs + 1) ** 2)
    return Regression(
        origin=np.zeros(n_inputs),
        extremes=np.zeros((2, n_features)),
        sums=np.zeros((n_arms, n_inputs + 1, n_inputs + 1)),
        pulls=np.zeros(n_arms, np.int64),
        clock=np.zeros(3, np.int64),
        weights=np.zeros((n_inputs, n_arms)),
        roots=np.zeros((n_inputs, n_arms * n_inputs)),
        noise=np.zeros(1),
    )


def refit(data: Regression, prior: Prior) -> None:
    """Set the posterior from the sums and a prior."""
    gram, moments = data.sums[:, :-1, :-1], data.sums[:, :-1, -1]
    precision = np.eye(len(prior.mean)) + prior.root.T @ gram @ prior.root
    # With a unit diagonal, a feature in huge units cannot swamp the others.
    units = np.sqrt(np.abs(precision.diagonal(axis1=1, axis2=2)))[:, :, None]
    values, vectors = np.linalg.eigh(precision / units / units.mT)
    roots = prior.root @ (vectors / units / np.sqrt(values.clip(1e-15))[:, None])
    surprise = np.vecmat(moments - gram @ prior.mean, roots)
    data.weights[:] = (prior.mean + np.matvec(roots, surprise)).T
    data.roots[:], data.noise[0] = roots.swapaxes(0, 1).reshape(data.roots.shape), prior.noise


@kernel
def set_inputs(data: Regression, context: np.ndarray, row: np.ndarray) -> None:
    """Fill all of `row` but the reward."""
    row[0] = 1
    for i in range(len(context)):
        row[i + 1] = context[i] - data.origin[i]


@disjoint
def project(row: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to the inputs in `row` times `matrix`."""
    n_odd = len(matrix) % _UNROLL
    for j in range(len(out)):
        out[j] = 0
    for i in range(n_odd):
        for j in range(len(out)):
            out[j] += row[i] * matrix[i, j]
    for first in range(n_odd, len(matrix), _UNROLL):
        for j in range(len(out)):
            total = out[j]
            for offset in range(_UNROLL):
                total += row[np.uint64(first + offset)] * matrix[np.uint64(first + offset), j]
            out[j] = total


@reduction
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Return the inner product of two vectors."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@disjoint
def _add(target: np.ndarray, factor: float, vector: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += factor * vector[i]


@kernel
def record(
    data: Regression,
    context: np.ndarray,
    arm: int,
    reward: float,
    row: np.ndarray,
    doubt: np.ndarray,
) -> None:
    """Learn from a round. `row` and `doubt` [input] are scratch space."""
    n_inputs = len(doubt)
    if not data.clock[ROUNDS]:  # a refit follows at once
        for i in range(len(context)):
            data.origin[i] = context[i]
        data.origin[-1] = reward
    set_inputs(data, context, row)
    row[n_inputs] = reward - data.origin[-1]
    data.clock[ROUNDS] += 1
    data.pulls[arm] += 1
    for i in range(len(context)):
        data.extremes[0, i] = min(data.extremes[0, i], row[i + 1])
        data.extremes[1, i] = max(data.extremes[1, i], row[i + 1])
    for i in range(len(row)):
        _add(data.sums[arm, i], row[i], row)

    first, last, error = arm * n_inputs, (arm + 1) * n_inputs, row[n_inputs]
    doubt[:] = 0
    for i in range(n_inputs):
        _add(doubt, row[i], data.roots[i, first:last])
        error -= row[i] * data.weights[i, arm]
    variance = 1 + dot(doubt, doubt)  # of the reward, in units of the noise
    step, shrink = error / variance, -1 / (variance + math.sqrt(variance))
    for i in range(n_inputs):
        gain = dot(data.roots[i, first:last], doubt)
        data.weights[i, arm] += gain * step
        _add(data.roots[i, first:last], gain * shrink, doubt)
