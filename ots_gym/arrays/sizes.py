"""The memory that a problem takes at its peak, so that it can be refused before it is built."""

import math
from typing import Any, NamedTuple

import numpy as np

from ots_gym import checks


class Size(NamedTuple):
    """What the memory of a problem depends on."""

    horizon: Any  # a whole number, or infinite
    n_states: int
    n_actions: int
    stationary: bool
    branching: float  # next states stored for each pair, on average

    @property
    def mdp_bytes(self) -> int:
        """The peak memory of checking, storing and solving the MDP."""
        return self._bytes(per_value=16, per_pair=40, per_outcome=24)

    @property
    def env_bytes(self) -> int:
        """The peak memory of drawing the MDP, solving it and laying it out for sampling."""
        return self._bytes(per_value=16, per_pair=64, per_outcome=64)

    def check_mdp(self) -> None:
        """Refuse an MDP that is too large."""
        checks.memory(f"an MDP with {self}", self.mdp_bytes)

    def check_env(self) -> None:
        """Refuse an env that is too large."""
        checks.memory(f"an env with {self}", self.env_bytes)

    def _bytes(self, per_value: int, per_pair: int, per_outcome: int) -> int:
        steps = 1 if self.horizon == math.inf else self.horizon
        values = steps * self.n_states * (self.n_actions + 1)  # of q and v
        pairs = (1 if self.stationary else steps) * self.n_states * self.n_actions
        return per_value * values + pairs * (per_pair + round(per_outcome * self.branching))

    def __str__(self) -> str:
        steps = "" if self.horizon == math.inf else f"{self.horizon:,} steps, "
        return f"{steps}{self.n_states:,} states and {self.n_actions:,} actions"


def n_outcomes(rows: Any) -> int:
    """Return how many entries of dense or sparse transitions are not zero."""
    return int(np.count_nonzero(rows) if isinstance(rows, np.ndarray) else rows.nnz)
