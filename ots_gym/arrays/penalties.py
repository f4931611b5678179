"""Rewards so low that they only forbid an action, such as -1e9 among zeros and ones."""

import numpy as np
from numpy.typing import ArrayLike

FAR = 1e5  # on a wider scale, float32 would leave the other rewards under a hundred levels


def least_ordinary(rewards: ArrayLike) -> float:
    """Return the least reward, but for those that lie FAR further below the top than the rest."""
    distinct = np.unique(np.asarray(rewards))
    top = distinct[-1]
    values = distinct[distinct < top - 1e-6 * abs(top)]  # the rest is rounding
    depths = top - values
    jumps = np.flatnonzero(depths[:-1] / FAR > depths[1:])
    return float(values[jumps[0] + 1] if len(jumps) else distinct[0])
