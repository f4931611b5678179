"""How much Gaussian noise hides one episode."""

import functools
import math

lazy from scipy.optimize import brentq
lazy from scipy.special import log_ndtr


def sensitivity(horizon: int, pooled: bool) -> float:
    """Return how far, in the Euclidean norm, the sums can move when one episode is replaced.

    A step moves two counts by 1, and the centred rewards by at most 1. Pooled steps may all move
    the same sums.
    """
    return math.sqrt(3) * (horizon if pooled else math.sqrt(horizon))


@functools.cache
def noise_multiplier(epsilon: float, delta: float) -> float:
    """Return the least s for which noise of s sensitivities is (epsilon, delta)-private.

        delta = Phi(1 / (2 s) - epsilon s) - exp(epsilon) Phi(-1 / (2 s) - epsilon s)

    References
    ----------
    Balle and Wang (2018), "Improving the Gaussian Mechanism for Differential Privacy".
    """

    def excess(log_s: float) -> float:
        half, shift = math.exp(-log_s) / 2, epsilon * math.exp(log_s)
        return (
            math.exp(log_ndtr(half - shift)) - math.exp(epsilon + log_ndtr(-half - shift)) - delta
        )

    return math.exp(brentq(excess, -20, 40, xtol=1e-12) + 1e-11)
