"""What a Markov chain with rewards earns in the long run."""

import functools
from typing import Any

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse import csgraph, linalg

SAME = 1e-12  # results of a linear solve that differ by this share of their terms count as equal


class LongRun:
    """A chain [S, S] with rewards [S], split into recurrent classes and transient states.

    Each part has its own linear system, so a huge reward does not blur states that never meet it.
    """

    def __init__(self, moves: Any, rewards: np.ndarray) -> None:
        moves = sparse.csr_array(moves)
        leaving = moves - sparse.diags_array(moves.diagonal())
        # I - P. Summing the moves away keeps a small chance of leaving, which 1 - P[s, s] loses.
        self._flow = (sparse.diags_array(leaving.sum(axis=1)) - leaving).tocsr()
        self._rewards = rewards
        _, component = csgraph.connected_components(leaving > 0, connection="strong")
        sources, targets = (component[states] for states in leaving.nonzero())
        is_transient = np.isin(component, sources[sources != targets])
        self._transient = np.flatnonzero(is_transient)
        self._recurrent = recurrent = np.flatnonzero(~is_transient)
        _, self._anchors, self._class = np.unique(component[recurrent], True, True)
        # A class fixes its values only up to a constant, so one state's column carries the gain.
        places, self._inner = np.arange(len(recurrent)), self._flow[recurrent][:, recurrent]
        is_anchor = np.isin(places, self._anchors).astype(float)
        gain_columns = sparse.csr_array(
            (np.ones(len(places)), (places, self._anchors[self._class])), self._inner.shape
        )
        system = (self._inner @ sparse.diags_array(1 - is_anchor) + gain_columns).tocsc()
        self._factors = linalg.splu(system)
        shares = self._factors.solve(is_anchor, "T")
        self._shares = shares + self._factors.solve(is_anchor - system.T @ shares, "T")
        self._class_gains, self._class_bias = self._solve_classes()

    @property
    def best_gain(self) -> float:
        """The reward per step in the best recurrent class."""
        return float(self._class_gains.max())

    @functools.cached_property
    def shortfalls(self) -> np.ndarray:
        """How far each state's gain is below the best: exactly 0 where only rounding differs."""
        sizes = self._class_means(np.abs(self._rewards[self._recurrent]))
        gaps = self.best_gain - self._class_gains
        gaps[gaps <= SAME * (sizes + sizes[self._class_gains.argmax()])] = 0
        return self._at_the_end(gaps).clip(0)

    def gains(self) -> np.ndarray:
        """Return the reward per step from each state."""
        return self._at_the_end(self._class_gains)

    def bias(self) -> np.ndarray:
        """Return the expected sum of reward - gain from each state."""
        return self._extend(self._class_bias, self._rewards - self.best_gain + self.shortfalls)

    def _solve_classes(self) -> tuple[np.ndarray, np.ndarray]:
        gains, bias = np.zeros(len(self._anchors)), np.zeros(len(self._recurrent))
        for _ in range(3):  # solving for the residual again removes what pivoting has blurred
            residual = self._rewards[self._recurrent] - gains[self._class] - self._inner @ bias
            change = self._factors.solve(residual)
            gains += change[self._anchors]
            change[self._anchors] = 0
            bias += change - self._class_means(change)[self._class]
        return gains, bias

    def _class_means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._class, self._shares * values)

    def _at_the_end(self, by_class: np.ndarray) -> np.ndarray:
        """Return, from each state, the expected entry of the class in which the chain ends up."""
        if np.ptp(by_class) == 0:
            return np.full(len(self._rewards), by_class[0])
        return self._extend(by_class[self._class], np.zeros(len(self._rewards)))

    def _extend(self, recurrent_values: np.ndarray, income: np.ndarray) -> np.ndarray:
        """Return x such that x = income + P x in the transient states."""
        values = np.zeros(len(income))
        values[self._recurrent] = recurrent_values
        if len(transient := self._transient):
            flow = self._flow[transient]
            factors = linalg.splu(flow[:, transient].tocsc(), diag_pivot_thresh=0)
            values[transient] = factors.solve(income[transient] - flow @ values)
        return values
