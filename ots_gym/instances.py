"""The random stream that draws a problem."""

import numpy as np

from ots_gym import checks


def instance_rng(instance_seed: int) -> np.random.Generator:
    """Return a generator unrelated to the one that `reset(seed=instance_seed)` makes."""
    seed = checks.whole_number("instance_seed", instance_seed, least=0)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(b"instance")))
