"""A prior, a noise and units for the features, all fitted to the data."""

import numpy as np

from ots_agents.linear.regression import Prior, Regression

_RATIOS = np.geomspace(1e-3, 1e6, 46)  # of the variance that the features explain to the noise's


def fitted_prior(data: Regression, hope: float, offset: float) -> Prior:
    """Return the prior of `LinOTS`, whose docstring explains the settings."""
    total = data.sums.sum(axis=0)
    n_rounds, n_inputs = total[0, 0], len(data.origin)
    mean = np.zeros(n_inputs)
    mean[0] = total[0, -1] / (n_rounds or 1)
    squares = total[-1, -1] - mean[0] * total[0, -1]
    if squares <= 0:  # every reward has been the same, so every arm ties
        return Prior(mean, np.zeros((n_inputs, n_inputs)), 0.0)
    root = _standard_root(total[:-1, :-1] / n_rounds, np.ptp(data.extremes, axis=0), offset)

    # In each arm's eigenvectors, the marginal likelihood of every ratio is a sum over numbers.
    gram, moments = data.sums[:, :-1, :-1], data.sums[:, :-1, -1]
    values, vectors = np.linalg.eigh(root.T @ gram @ root)
    evidence = np.vecmat((moments - gram @ mean) @ root, vectors).ravel() ** 2
    growth = 1 + np.outer(_RATIOS, values.clip(0))
    variances = (squares - _RATIOS * (evidence / growth).sum(axis=1)).clip(
        1e-12 * squares
    ) / n_rounds
    log_odds = -(n_rounds * np.log(variances) + np.log(growth).sum(axis=1)) / 2
    log_odds += hope * np.log(_RATIOS) - (hope + 1) * np.log1p(_RATIOS)
    odds = np.exp(log_odds - log_odds.max())
    gain, noise = np.exp(np.log([_RATIOS, variances]) @ odds / odds.sum() / 2)
    return Prior(mean, gain * root, noise)


def _standard_root(moments: np.ndarray, ranges: np.ndarray, offset: float) -> np.ndarray:
    """Return the map from inputs to centred features whose variances add up to 1.

    Each is measured by its range. Its standard deviation would blow up a flag that is rarely set.
    """
    centre = moments[0, 1:]
    scales = np.divide(1, ranges, out=np.zeros(len(ranges)), where=ranges > 1e-150)
    scales /= np.sqrt((moments.diagonal()[1:] - centre**2).clip(0) * scales @ scales) or 1
    root = np.diag(np.append(offset, scales))
    root[0, 1:] = -centre * scales
    return root
