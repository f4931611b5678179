"""A bandit whose mean rewards are linear in the context."""

import math

import numpy as np

from ots_gym import checks
from ots_gym.contextual.env import ContextualEnv, Rounds, check_size
from ots_gym.instances import instance_rng

_FARTHEST = 10  # standard deviations, which no draw reaches


class LinearBandit(ContextualEnv):
    """A contextual bandit with d Gaussian features, and Gaussian weights for each arm.

        context ~ N(0, I / d),  weights[arm] ~ N(0, I)
        reward = weights[arm] . context + N(0, noise_scale^2)

    Parameters
    ----------
    n_features, n_arms : int, default 20 and 10
    noise_scale : float, default 0.5
        The standard deviation of the noise.
    instance_seed : int, default 0
        Fixes `weights`. The seed of `reset` fixes the contexts and the noise.
    render_mode : "ansi", "rgb_array" or None, default None

    Examples
    --------
    >>> import gymnasium as gym
    >>> import ots_gym
    >>> env = gym.make("OTS/LinearBandit-v0", n_features=3)
    >>> context, _ = env.reset(seed=0)
    >>> *_, info = env.step((env.weights @ context).argmax())
    >>> info["regret"]
    0.0
    """

    def __init__(
        self,
        n_features: int = 20,
        n_arms: int = 10,
        noise_scale: float = 0.5,
        instance_seed: int = 0,
        render_mode: str | None = None,
    ) -> None:
        n_features = checks.whole_number("n_features", n_features)
        n_arms = checks.whole_number("n_arms", n_arms)
        check_size(n_features, n_arms)
        self.noise_scale = checks.number("noise_scale", noise_scale, 0, 1e30)
        self.weights = instance_rng(instance_seed).standard_normal((n_arms, n_features))
        self.weights.flags.writeable = False  # rounds are dealt ahead
        bound = np.full(n_features, _FARTHEST / math.sqrt(n_features))
        super().__init__(-bound, bound, n_arms, render_mode)

    def deal(self, n_rounds: int, afresh: bool) -> Rounds:
        n_features = self.weights.shape[1]
        contexts = self.np_random.normal(0, n_features**-0.5, (n_rounds, n_features))
        noise = self.np_random.normal(0, self.noise_scale, (n_rounds, 1))  # only one arm shows it
        means = contexts @ self.weights.T
        return Rounds(contexts, means + noise, means.max(axis=1, keepdims=True) - means)
