"""A broad generator of problems, on which the adaptive rule's four numbers were set."""

import numpy as np

from ots_gym import TabularMDP


def random_mdp(seed: int) -> TabularMDP:
    """Draw the sizes, the structure, how sure the moves are, and the shape of the rewards."""
    rng = np.random.default_rng([1, seed])
    n_states, n_actions = round(np.exp(rng.uniform(1, 3))), rng.integers(2, 6)
    horizon, steps_repeat = rng.integers(4, 13), rng.random() < 0.5
    pairs = (*([] if steps_repeat else [horizon]), n_states, n_actions)
    states, is_local = np.arange(n_states), rng.random() < 0.4
    reach = abs(states - states[:, None, None]) <= (1 if is_local else n_states)
    weights = rng.gamma(np.exp(rng.uniform(-3, 0.3)), size=(*pairs, n_states)) + 1e-300
    transitions = weights * reach / (weights * reach).sum(axis=-1, keepdims=True)
    initial = states == 0 if is_local or rng.random() < 0.3 else np.full(n_states, 1 / n_states)
    rewards = _random_means(rng, pairs)
    if rng.random() < 0.35:  # rewards belong to states, so only the moves matter
        rewards = np.broadcast_to(rewards[..., :1], pairs)
    return TabularMDP(transitions, rewards, initial, horizon)


def random_bandit(seed: int) -> np.ndarray:
    """Draw the number of arms, and the level and spread of their means."""
    rng = np.random.default_rng([2, seed])
    level = 1 / (1 + np.exp(rng.normal(0.7, 1.8)))
    strength, n_arms = np.exp(rng.uniform(0.5, 5)), round(np.exp(rng.uniform(0.7, 3.8)))
    strength = max(strength, 0.7 / min(level, 1 - level))
    return rng.beta(level * strength, (1 - level) * strength, n_arms)


def _random_means(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    means = rng.random(shape) ** np.exp(rng.uniform(0, 1.5))
    kind = rng.integers(4)
    if kind == 0:
        means *= rng.random(shape) < rng.uniform(0.15, 0.5)
    if kind == 1:
        means = 0.3 + 0.4 * means
    return 1 - means if rng.random() < 0.3 else means
