"""Independent random streams that all follow from one seed."""

from typing import NamedTuple, Self

import numpy as np

from ots_gym import checks

TRAINING, PREDICTING, INSPECTING, _ENVS, HIDING = range(5)


class Seeds(NamedTuple):
    """The user's seed, and the entropy that stands in for it if it is None."""

    seed: int | None
    entropy: int

    @classmethod
    def of(cls, seed: int | None) -> Self:
        """Return the streams of a seed, or streams from the system's entropy."""
        seed = None if seed is None else checks.whole_number("seed", seed, least=0)
        return cls(seed, int(np.random.SeedSequence(seed).entropy))  # type: ignore[arg-type]

    def stream(self, purpose: int, number: int) -> np.random.SeedSequence:
        """Return one stream for TRAINING, PREDICTING, INSPECTING or HIDING people."""
        return np.random.SeedSequence(self.entropy, spawn_key=(purpose, number))

    def for_env(self, n_steps: int) -> int | None:
        """Return the user's seed at first, and a new one for an env given after `n_steps`."""
        if self.seed is None or n_steps == 0:
            return self.seed
        return int(self.stream(_ENVS, n_steps).generate_state(1)[0] // 2)
