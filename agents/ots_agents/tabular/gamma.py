"""Gamma variates, from which Beta and Dirichlet draws are made.

References
----------
Marsaglia and Tsang (2000), "A Simple Method for Generating Gamma Variables".
"""

import math
from typing import Any

import numpy as np
from numpy import float32, int32, uint64

from ots_gym.jit.compiled import kernel
from ots_gym.jit.sampling import bits_at, fill_normal, normal, reserve, uniform

PADDING = 1e9  # a shape for unused entries, so large that the first pass settles it


@kernel
def fill_gamma(rng: np.ndarray, shapes: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to Gamma(`shapes`), and use `shapes` up. Both are float32, of even length."""
    fill_normal(rng, out)
    normals_to_gammas(rng, shapes, out)


@kernel
def normals_to_gammas(rng: np.ndarray, shapes: np.ndarray, out: np.ndarray) -> None:
    """Do as `fill_gamma` does, where `out` already holds unused standard normals.

    One vectorised pass settles most entries with a lower bound on the chance of acceptance that
    needs no logarithm. A second gives the exact test to the few that are left.
    """
    block = reserve(rng, len(out))
    for i in range(len(out)):
        z, d = out[i], shapes[i] - float32(1 / 3)
        root = float32(1) + z / np.sqrt(float32(9) * d)
        margin = float32(108) * d * min(root, float32(1)) * unit_float(bits_at(block, i))
        accepted = (shapes[i] >= 1) & (z * z * (z * z) < margin)
        out[i] = d * root * (root * root) if accepted else z
        shapes[i] = float32(-1) if accepted else shapes[i]
    for i in range(len(out)):
        if shapes[i] >= 0:
            out[i] = _gamma(rng, shapes[i], out[i], 1.0 - unit_float(bits_at(block, i)))


@kernel
def unit_float(bits: uint64) -> float32:
    """Turn the top 23 of 64 random bits into a uniform draw from the open interval (0, 1)."""
    return (float32(int32(bits >> uint64(41))) + float32(0.5)) * float32(2.0**-23)


@kernel
def _gamma(rng: np.ndarray, shape: float, z: float, u: Any) -> float:
    """Draw by rejection, starting with the proposal (z, u)."""
    if shape == 0:
        return 0.0
    d = shape - 1 / 3 if shape >= 1 else shape + 2 / 3
    while True:
        x = z / math.sqrt(9 * d)
        if x > -1 and math.log(u) < 3 * d * (math.log1p(x) - x + x * x / 2 - x**3 / 3):
            return d * (1 + x) ** 3 * (1.0 if shape >= 1 else uniform(rng) ** (1 / shape))
        z, u = normal(rng), 1 - uniform(rng)
