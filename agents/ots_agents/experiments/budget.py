"""How long a run lasts, and when it is measured."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ots_gym import checks

UNITS = ("episode", "step")
_N_CHECKPOINTS = 40  # evenly spaced, and as many again for a logarithmic axis
_LARGEST = 10**15  # float64 counts this far exactly


@dataclass(frozen=True)
class Budget:
    """A run is measured after each of `checkpoints` episodes or steps, and ends at the last."""

    unit: str
    checkpoints: tuple[int, ...]

    @classmethod
    def of(
        cls, n_episodes: float | None, n_steps: float | None, checkpoints: float | Iterable | None
    ) -> Budget:
        """Return the budget that these arguments of `compare` ask for."""
        if (n_episodes is None) == (n_steps is None):
            raise ValueError("pass exactly one of n_episodes= and n_steps=")
        unit, given = ("episode", n_episodes) if n_steps is None else ("step", n_steps)
        total = checks.whole_number(f"n_{unit}s", given)
        if total > _LARGEST:
            raise ValueError(f"the number of {unit}s is over the limit of {_LARGEST:.0e}")
        chosen = _checkpoints(checkpoints, total)
        if max(chosen, default=0) > total:
            raise ValueError(f"checkpoint {max(chosen)} is past n_{unit}s={total}")
        return cls(unit, tuple(sorted(chosen | {total})))

    @property
    def total(self) -> int:
        """The episodes or steps of a whole run."""
        return self.checkpoints[-1]

    def n_episodes(self, horizon: int | None) -> int:
        """Return the episodes in a run, if each lasts `horizon` steps (None: a single step)."""
        return self.total if self.unit == "episode" else -(-self.total // (horizon or 1))


def _checkpoints(checkpoints: Any, total: int) -> set[int]:
    if checkpoints is None:
        even = np.linspace(0, total, _N_CHECKPOINTS + 1)
        checkpoints = np.append(even, np.geomspace(1, total, _N_CHECKPOINTS)).round().clip(1, total)
    elif isinstance(checkpoints, Real | str):
        count = min(checks.whole_number("checkpoints", checkpoints), total)
        checks.table_size("checkpoints", count)
        checkpoints = np.linspace(0, total, count + 1)[1:].round()
    return {checks.whole_number("each checkpoint", each) for each in checkpoints}
