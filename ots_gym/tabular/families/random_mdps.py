"""Families of random MDPs."""

import math
from typing import Any

import numpy as np

from ots_gym import checks
from ots_gym.arrays.sizes import Size
from ots_gym.arrays.transitions import from_outcomes
from ots_gym.instances import instance_rng
from ots_gym.tabular.env import TabularEnv, env_builder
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
    """Draw `OTS/SparseMDP-v0`: the random MDP of Zhang (2023), section 5.3.

        P(. | step, state, action) ~ Dirichlet(concentration)
        mean reward = 0 with probability zero_rewards, and otherwise Uniform(0, 1)

    Each step has its own transitions and rewards. The first state is uniform.

    Parameters
    ----------
    n_states : int, default 5
        The number of states, S.
    n_actions : int, default 3
        The number of actions, A.
    horizon : int, default 10
        The steps in an episode, H.
    instance_seed : int, default 0
        Fixes which problem is drawn. The seed of `reset` fixes only the noise.
    concentration : float, default 0.1
        Smaller values put each pair's probability on fewer next states.
    zero_rewards : float, default 0.85
        The chance that a pair pays nothing.
    **options
        Passed to `TabularEnv`, such as `reward_noise` and `render_mode`.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import ots_gym
    >>> env = gym.make("OTS/SparseMDP-v0", n_states=4, instance_seed=1)
    >>> env.unwrapped.mdp
    TabularMDP(horizon=10, n_states=4, n_actions=3)
    """
    n_states = checks.whole_number("n_states", n_states)
    if (horizon := checks.horizon_or_inf(horizon)) == math.inf:
        raise ValueError(
            "horizon must be finite, since each step of SparseMDP has its own transitions: "
            "OTS/Garnet-v0 takes horizon=math.inf"
        )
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
    horizon: float = 10,
    instance_seed: int = 0,
    **options: Any,
) -> TabularEnv:
    """Draw `OTS/Garnet-v0`: a random MDP in which each action can lead to only a few states.

        P(. | state, action) ~ Dirichlet(1) on `branching` random next states
        mean reward ~ Uniform(0, 1)

    Transitions and rewards are the same at every step. The first state is uniform.

    Parameters
    ----------
    n_states : int, default 20
        The number of states, S.
    n_actions : int, default 4
        The number of actions, A.
    branching : int or None, default None
        The number of next states of each pair. If None, 3, or S if that is less.
    horizon : int or math.inf, default 10
        The steps in an episode, H. If infinite, the env never ends.
    instance_seed : int, default 0
        Fixes which problem is drawn. The seed of `reset` fixes only the noise.
    **options
        Passed to `TabularEnv`, such as `reward_noise` and `render_mode`.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import ots_gym
    >>> env = gym.make("OTS/Garnet-v0", branching=2)
    >>> (env.unwrapped.mdp.transitions[0, 0, 0] > 0).sum().item()
    2
    """
    n_states = checks.whole_number("n_states", n_states)
    n_actions = checks.whole_number("n_actions", n_actions)
    branching = (
        min(3, n_states) if branching is None else checks.whole_number("branching", branching)
    )
    if branching > n_states:
        raise ValueError(f"branching is {branching}, but there are only {n_states} states")
    horizon = checks.horizon_or_inf(horizon)
    Size(horizon, n_states, n_actions, stationary=True, branching=branching).check_env()
    rng, n_pairs = instance_rng(instance_seed), n_states * n_actions
    draws = (rng.choice(n_states, branching, replace=False) for _ in range(n_pairs))
    next_states = np.fromiter(draws, np.dtype((np.int64, (branching,))), n_pairs)
    transitions = from_outcomes(next_states, rng.dirichlet(np.ones(branching), n_pairs), n_states)
    rewards, initial = rng.random((n_states, n_actions)), np.full(n_states, 1 / n_states)
    return TabularEnv(TabularMDP(transitions, rewards, initial, horizon), **options)
