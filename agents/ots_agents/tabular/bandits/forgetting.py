"""Old rounds fade, for a world that drifts."""

from numpy import uint64

from ots_agents.tabular.counts import VISITS, Counts, estimate
from ots_gym.jit.compiled import kernel

_FORGOTTEN = 1e-6  # visits


def retention(half_life: float | None) -> float:
    """Return the share of its weight that a round keeps with each later one."""
    return 1.0 if half_life is None else 0.5 ** (1 / half_life)


@kernel
def forget(stats: Counts, retention: float) -> None:
    """Fade a bandit's counts by one round. An arm of which next to nothing is left is untried."""
    stats.state_visits[0, 0] *= retention
    for arm in range(stats.n_actions):
        kept = retention if stats.sums[0, VISITS, arm] > _FORGOTTEN else 0.0
        for row in range(stats.sums.shape[1]):
            stats.sums[0, row, arm] *= kept
        if kept:
            estimate(stats, uint64(0), uint64(arm))
        else:
            stats.estimates[0, :, arm] = 0
