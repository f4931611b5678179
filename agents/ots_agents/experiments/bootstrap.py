"""Confidence intervals for a mean over seeds."""

import numpy as np

_BATCH = 500


def interval(samples: np.ndarray, confidence: float = 0.95, n_resamples: int = 5000) -> np.ndarray:
    """Return the percentile bootstrap interval [2, ...] for the mean over the first axis.

    The same samples always give the same interval. Fewer than two give NaN.
    """
    n = len(samples)
    if n < 2:
        return np.full((2, *samples.shape[1:]), np.nan)
    rng = np.random.default_rng(0)
    means = [
        rng.multinomial(n, np.full(n, 1 / n), _BATCH) @ samples / n
        for _ in range(n_resamples // _BATCH)
    ]
    return np.quantile(np.concatenate(means), [(1 - confidence) / 2, (1 + confidence) / 2], axis=0)
