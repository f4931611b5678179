"""Noise-augmented reinforcement learning."""

import math
from typing import Annotated, Any

import numpy as np
from numpy import float32

from ots_agents.api.settings import Constants, Count, Failure, NonNegative, OnlyWith, Switch
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.episodic.published import standard_error
from ots_agents.tabular.noise import advance, new_noise
from ots_agents.tabular.pair import Pair
from ots_gym.jit.sampling import log32


class NARL(MDPAgent):
    """Noise-augmented UCBVI: plan with the highest of several Gaussian draws for each value.

        Q = mean + scale * sigma * max(z_1, ..., z_M)
        practical:  sigma = 0.9 error,  M = 10
        theory:     sigma = 2 H sqrt(ln(4 S A sqrt(n + 1) / d) / n),  M = ceil(ln(2 S A H / d) / 3)

    Before each episode it works out Q backwards from the last step, and then plays the action with
    the highest Q. `mean` is a state-action pair's average reward plus the expected value of its
    next state, from its n visits, with rewards scaled to [0, 1]. Each z is a standard normal.
    `error` is sqrt(variance / n + (headroom / n)^2), where the variance is that of the reward plus
    that of the next value, and headroom = 1 + best next value - mean. The MDP has H steps, S states
    and A actions. With "theory", d = delta / (4 H K), and Q never rises nor passes the steps left.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    delta : float, default 0.1
        The chance that a confidence bound may fail. Only with `constants="theory"`.
    scale : float, default 1.0
        Multiplies the noise. Larger values explore more.
    constants : "practical" or "theory", default "practical"
        "theory" uses the published constants, which are made for proofs and explore far more;
        "practical" uses smaller ones, found by experiment.
    n_draws : int or None, default None
        The number of draws, M. If None, it is as above.
    n_episodes : int or None, default None
        The run's length in episodes, K. Needed only with `constants="theory"`.

    References
    ----------
    Pacchiano, Ball, Parker-Holder, Choromanski and Roberts (2021), "Towards Tractable Optimism
    in Model-Based Reinforcement Learning".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import NARL
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = NARL("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
    """

    constants: Constants = "practical"
    scale: NonNegative = 1.0
    n_draws: Count | None = None
    delta: Annotated[Failure, OnlyWith(constants="theory")] = 0.1
    group: int
    log_term: float
    theory: Switch

    def setup(self) -> None:
        super().setup()
        self.theory = self.constants == "theory"
        self.replans = not self.theory
        self.group, self.log_term = self.n_draws or 10, 0.0
        if self.theory:
            horizon, n_states, n_actions = self.stats[:3]
            rarity = 4 * horizon * self.run_length("its theory constants") / self.delta
            self.log_term = math.log(4 * n_states * n_actions * rarity)
            least = math.log(2 * n_states * n_actions * horizon * rarity) / 3
            self.group = self.n_draws or math.ceil(least)

    def new_lane(self, rng: np.ndarray) -> Any:
        n_layers, _, n_pairs = self.stats.sums.shape
        return super().new_lane(rng)._replace(noise=new_noise(n_layers, n_pairs, self.group))

    def draw(self, lane: Any) -> None:
        noise = lane.noise
        advance(noise, lane.rng)
        for _ in range(self.group - 1):
            advance(noise, lane.rng)
            best, draws = noise.draws[noise.current[0] - 1], noise.draws[noise.current[0]]
            for layer in range(len(draws)):
                for pair in range(draws.shape[1]):
                    draws[layer, pair] = max(draws[layer, pair], best[layer, pair])

    def rule(self, pair: Pair) -> Any:
        if not self.theory:
            return pair.mean + float32(0.9 * self.scale) * pair.z * standard_error(pair)
        log_term = self.log_term + log32(float32(pair.visits + 1)) / 2
        sigma = 2 * self.stats.horizon * math.sqrt(log_term) * pair.shrink
        return float32(min(pair.mean + self.scale * sigma * pair.z, pair.previous, pair.steps_left))
