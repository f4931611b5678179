"""Multi-armed bandits: MDPs with one state and one step."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ots_gym import checks
from ots_gym.arrays.sizes import Size
from ots_gym.instances import instance_rng
from ots_gym.tabular.env import TabularEnv, env_builder
from ots_gym.tabular.mdp import TabularMDP

# Zhang (2023), section 3.5.
BANDIT5 = (0.1, 0.05, 0.03, 0.02, 0.01)
BANDIT10 = (0.1, 0.05, 0.05, 0.03, 0.03, 0.02, 0.02, 0.01, 0.01, 0.01)


@env_builder
def bandit(
    means: ArrayLike | None = None,
    n_arms: int | None = None,
    instance_seed: int = 0,
    **options: Any,
) -> TabularEnv:
    """Build a multi-armed bandit: each episode is one pull of one arm.

        regret = the best mean - the mean of the arm pulled

    It serves `OTS/BernoulliBandit-v0` and `OTS/GaussianBandit-v0`, and with fixed means
    `OTS/Bandit5-v0` and `OTS/Bandit10-v0`.

    Parameters
    ----------
    means : array [A] or None, default None
        Each arm's mean reward. If None, they are drawn from Uniform(0, 1).
    n_arms : int or None, default None
        How many means to draw. If None, 10, or as many as `means` has.
    instance_seed : int, default 0
        Fixes which problem is drawn. The seed of `reset` fixes only the noise.
    **options
        Passed to `TabularEnv`, such as `reward_noise` and `render_mode`.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import ots_gym
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.25, 0.75])
    >>> _ = env.reset(seed=0)
    >>> *_, info = env.step(0)
    >>> info["regret"]
    0.5
    """
    rng = instance_rng(instance_seed)
    if n_arms is not None:
        n_arms = checks.whole_number("n_arms", n_arms)
    for size in (n_arms or 0, operator.length_hint(means) if np.iterable(means) else 0):
        Size(1, 1, size, stationary=True, branching=1).check_env()
    means = checks.float_array("means", rng.random(n_arms or 10) if means is None else means)
    if means.ndim != 1 or means.size == 0:
        raise ValueError(f"means must be a list with one number an arm, got shape {means.shape}")
    if n_arms not in (None, means.size):
        raise ValueError(f"n_arms is {n_arms}, but means has {means.size} entries")
    if options.get("reward_noise") == "bernoulli":
        checks.require((means >= 0) & (means <= 1), "means", means, "is outside [0, 1]")
    mdp = TabularMDP(np.ones((1, means.size, 1)), means[None], [1.0], horizon=1)
    return TabularEnv(mdp, **options)
