"""The scan over next states, short and long, against NumPy."""

import numpy as np
import pytest

from ots_agents.api.problem import Problem
from ots_agents.tabular.backups import settle
from ots_agents.tabular.counts import ENDED, UNSEEN, new_counts
from support import call


@pytest.mark.parametrize("n_states", [1, 5, 31, 32, 70, 300])
def test_settle_values_terminal_states_and_spans_those_reached(n_states):
    rng = np.random.default_rng(n_states)
    problem = Problem(4, n_states, 1, True, True, (-1, 3), False, None)
    stats = new_counts(problem, True, (-1.0, 4.0, 0.0, False))
    for share_reached in (0, 0.1, 0.5, 1) * 10:
        kinds = rng.integers(1, 3, n_states + 1) * (rng.random(n_states + 1) < share_reached)
        stats.arrivals[0] = kinds
        values = rng.normal(rng.normal(0, 5), 1, n_states + 1).astype(np.float32)
        expected = np.where(kinds == ENDED, 3 * 0.25, values)
        reached = expected[kinds != UNSEEN] if kinds.any() else np.zeros(1)
        span = call(settle, stats, np.uint64(0), values, np.float32(3 * 0.25))
        assert span == (reached.min(), reached.max())
        np.testing.assert_array_equal(values, expected)
