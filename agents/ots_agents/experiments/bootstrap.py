"""Confidence intervals for a mean over seeds."""

import numpy as np
lazy from scipy import stats

_NUMBERS_AT_ONCE = 2**21


def interval(samples: np.ndarray, confidence: float = 0.95, n_resamples: int = 5000) -> np.ndarray:
    """Return the percentile bootstrap interval [2, ...] for the mean over the first axis.

    The same samples always give the same interval. Fewer than two give NaN.
    """
    if len(samples) < 2:
        return np.full((2, *samples.shape[1:]), np.nan)
    result = stats.bootstrap(
        [samples],
        np.mean,
        n_resamples=n_resamples,
        batch=1 + _NUMBERS_AT_ONCE // samples.size,
        confidence_level=confidence,
        method="percentile",
        random_state=np.random.default_rng(0),
    )
    return np.array(result.confidence_interval)
