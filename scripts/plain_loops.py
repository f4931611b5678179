"""Straightforward numba loops for the benchmark to beat: float64, and NumPy's generator.

They take dense arrays and Bernoulli rewards, track regret, and offer nothing else.
"""

import numpy as np
from numba import njit

from ots_gym import TabularMDP

compiled = njit(cache=True, fastmath=True, error_model="numpy")


def run_mdp(mdp: TabularMDP, n_episodes: int, psrl: bool) -> float:
    """Return the regret of PSRL, or of O-TS-MDP with noise 0.5 / sqrt(n)."""
    solution = mdp.solve()
    gaps = solution.v[:-1, :, None] - solution.q
    return _episodes(mdp.transitions.cumsum(-1), mdp.rewards.copy(), gaps, n_episodes, psrl, _rng())


def run_bandit(means: np.ndarray, n_rounds: int, beta: bool) -> float:
    """Return the regret of Beta Thompson sampling, or of O-TS."""
    return _rounds(np.array(means), n_rounds, beta, _rng())


def _rng() -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(0))


@compiled
def _episodes(
    cumulative: np.ndarray,
    means: np.ndarray,
    gaps: np.ndarray,
    n_episodes: int,
    psrl: bool,
    rng: np.random.Generator,
) -> float:
    horizon, n_states, n_actions = means.shape
    counts, regret = np.zeros(cumulative.shape), 0.0
    tries, paid, share = np.zeros(means.shape), np.zeros(means.shape), np.zeros(means.shape)
    width = np.full(means.shape, 1e3)
    values, plan = np.zeros((horizon + 1, n_states)), np.zeros((horizon, n_states), np.int64)
    for _ in range(n_episodes):
        for step in range(horizon - 1, -1, -1):
            for state in range(n_states):
                top, top_action = -1e30, 0
                for action in range(n_actions):
                    pair, total = (step, state, action), 0.0
                    if psrl:
                        norm = 1e-200
                        for after in range(n_states):
                            gamma = rng.standard_gamma(
                                counts[step, state, action, after] + 1 / n_states
                            )
                            total, norm = total + gamma * values[step + 1, after], norm + gamma
                        q = total / norm + rng.beta(paid[pair] + 1, tries[pair] - paid[pair] + 1)
                    else:
                        for after in range(n_states):
                            total += counts[step, state, action, after] * values[step + 1, after]
                        q = share[pair] * (paid[pair] + total) + width[pair] * max(
                            0.0, rng.standard_normal()
                        )
                    if q > top:
                        top, top_action = q, action
                values[step, state], plan[step, state] = top, top_action
        state = int(rng.random() * n_states)
        for step in range(horizon):
            action, level, after = plan[step, state], rng.random(), 0
            for other in range(n_states - 1):
                after += cumulative[step, state, action, other] <= level
            pair = step, state, action
            counts[step, state, action, after] += 1
            tries[pair] += 1
            paid[pair] += rng.random() < means[pair]
            share[pair] = 1 / tries[pair]
            width[pair] = np.sqrt(share[pair]) / 2
            regret, state = regret + gaps[pair], after
    return regret


@compiled
def _rounds(means: np.ndarray, n_rounds: int, beta: bool, rng: np.random.Generator) -> float:
    tries, paid = np.full(len(means), 1e-12), np.zeros(len(means))
    for _ in range(n_rounds):
        top, choice = -1e30, 0
        for arm in range(len(means)):
            if beta:
                score = rng.beta(paid[arm] + 1, tries[arm] - paid[arm] + 1)
            else:
                score = paid[arm] / tries[arm] + max(0.0, rng.standard_normal()) / np.sqrt(
                    tries[arm]
                )
            if score > top:
                top, choice = score, arm
        tries[choice] += 1
        paid[choice] += rng.random() < means[choice]
    return (tries * (means.max() - means)).sum()
