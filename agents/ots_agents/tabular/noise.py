"""Standard normals, one for each pair, drawn many episodes at a time."""

from typing import NamedTuple

import numpy as np

from ots_agents.tabular.counts import padded, vectors
from ots_gym import checks
from ots_gym.jit.compiled import kernel
from ots_gym.jit.sampling import fill_normal

_BATCH = 1024


class Noise(NamedTuple):
    """A batch of draws. The one in use is `draws[current[0]]`."""

    draws: np.ndarray  # [draw, layer, pair]
    current: np.ndarray


def new_noise(n_layers: int, n_pairs: int, group: int = 1) -> Noise:
    """Return a batch that is used up. It holds a multiple of `group` draws."""
    n_pairs = padded(n_pairs, 2)
    n_draws = padded(max(1, _BATCH // (n_layers * n_pairs)), group)
    checks.table_size("draws x steps x pairs", group, n_layers, n_pairs)
    return Noise(vectors(n_draws, n_layers, n_pairs), np.array([n_draws - 1], np.uint32))


@kernel
def advance(noise: Noise, rng: np.ndarray) -> None:
    """Move on to a fresh draw."""
    noise.current[0] += 1
    if noise.current[0] == len(noise.draws):
        noise.current[0] = 0
        fill_normal(rng, noise.draws.reshape(noise.draws.size))
