"""Families of random MDPs."""

from typing import Any

import numpy as np

from ots_gym import checks
from ots_gym.arrays.sizes import Size
from ots_gym.arrays.transitions import from_outcomes
from ots_gym.tabular.env import TabularEnv, env_builder
from ots_gym.tabular.families.instances import instance_rng
from ots_gym.tabular.mdp import TabularMDP


@env_builder
def sparse_mdp(
    n_states: int = 5,
    n_actions: int = 3,
    horizon: int = 10,
    instance_seed: int = 0,
    concentration: float = 0.1,
    zero_rewards: float = 0.85,
    **options: Any,
) -> TabularEnv:
    """Draw the MDP of Zhang (2023), section 5.3, anew for each step.

    Each row of transitions is Dirichlet(`concentration`). A mean reward is 0 with probability
    `zero_rewards`, and otherwise Uniform(0, 1). The first state is uniform.
    """
    n_states = checks.whole_number("n_states", n_states)
    horizon = checks.whole_number("horizon", horizon)
    pairs = horizon, n_states, checks.whole_number("n_actions", n_actions)
    Size(*pairs, stationary=False, branching=n_states).check_env()
    concentration = checks.number("concentration", concentration, low=1e-12)
    zero_rewards = checks.number("zero_rewards", zero_rewards, 0, 1)
    rng = instance_rng(instance_seed)
    transitions = rng.dirichlet(np.full(n_states, concentration), pairs)
    rewards = np.where(rng.random(pairs) < zero_rewards, 0.0, rng.random(pairs))
    return TabularEnv(TabularMDP(transitions, rewards, np.full(n_states, 1 / n_states)), **options)


@env_builder
def garnet(
    n_states: int = 20,
    n_actions: int = 4,
    branching: int | None = None,
    horizon: int = 10,
    instance_seed: int = 0,
    **options: Any,
) -> TabularEnv:
    """Draw a Garnet: the same at every step, with `branching` (3) next states for each pair.

    Their probabilities are uniform on the simplex, mean rewards are Uniform(0, 1), and the first
    state is uniform.
    """
    n_states = checks.whole_number("n_states", n_states)
    n_actions = checks.whole_number("n_actions", n_actions)
    branching = (
        min(3, n_states) if branching is None else checks.whole_number("branching", branching)
    )
    if branching > n_states:
        raise ValueError(f"branching is {branching}, but there are only {n_states} states")
    horizon = checks.whole_number("horizon", horizon)
    Size(horizon, n_states, n_actions, stationary=True, branching=branching).check_env()
    rng, n_pairs = instance_rng(instance_seed), n_states * n_actions
    draws = (rng.choice(n_states, branching, replace=False) for _ in range(n_pairs))
    next_states = np.fromiter(draws, np.dtype((np.int64, (branching,))), n_pairs)
    transitions = from_outcomes(next_states, rng.dirichlet(np.ones(branching), n_pairs), n_states)
    rewards, initial = rng.random((n_states, n_actions)), np.full(n_states, 1 / n_states)
    return TabularEnv(TabularMDP(transitions, rewards, initial, horizon), **options)
