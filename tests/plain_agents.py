"""Print the reference regrets of test_regret.py, from loops that use none of our agents."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from numba import njit

from ots_gym.tabular.families.bandits import BANDIT10

# Whether there is a normal draw, and c in its floor sqrt(c ln t). A negative c means no floor.
GAUSSIAN = {"UCB1": (0, 2), "TS": (1, -1), "OTS": (1, 0), "OTSPlus": (1, 1.5), "c=3": (1, 3)}


@njit
def bandit_regret(means, n_rounds, rng, beta, draws, c):
    pulls, wins, indices = np.zeros((3, len(means)))
    for t in range(1, n_rounds + 1):
        floor = np.sqrt(c * np.log(t)) if c >= 0 else -np.inf
        for arm, n in enumerate(pulls):
            if beta:
                indices[arm] = rng.beta(1 + wins[arm], 1 + n - wins[arm])
            else:
                deviation = max(rng.standard_normal() if draws else 0.0, floor)
                indices[arm] = wins[arm] / n + deviation / np.sqrt(n) if n else np.inf
        arm = indices.argmax()
        pulls[arm] += 1
        wins[arm] += rng.random() < means[arm]
    return (pulls * (means.max() - means)).sum()


def report(name, regrets):
    error = np.std(regrets, ddof=1) / np.sqrt(len(regrets))
    print(f"{name}: {np.mean(regrets):.0f}, standard error {error:.1f}")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for name in (*GAUSSIAN, "BetaTS"):
        rule = name == "BetaTS", *map(float, GAUSSIAN.get(name, (0, 0)))
        report(
            name, [bandit_regret(rng.permutation(BANDIT10), 10**5, rng, *rule) for _ in range(100)]
        )
    sys.path.append(str(Path(__file__).parents[1] / "scripts"))
    from plain_loops import run_mdp

    mdps = (gym.make("OTS/SparseMDP-v0", instance_seed=seed).mdp for seed in range(20))
    report("PSRL", [run_mdp(mdp, 10_000, psrl=True) for mdp in mdps])
