"""Agents that plan in models drawn from a posterior: Dirichlet transitions and Beta rewards."""

import math
from typing import Any, Literal

import numpy as np
from numpy import float32

from ots_agents.api.settings import Constants, Count, NonNegative, Positive, Probability
from ots_agents.tabular.backups import settle
from ots_agents.tabular.counts import layer_of
from ots_agents.tabular.episodic.base import MDPAgent, maximise
from ots_agents.tabular.models import Models, back_up, draw_models, new_models


class PosteriorAgent(MDPAgent, bounded_rewards=True):
    """Draws `n_models` models for each episode, and rates a pair by one rank among their values.

    Rewards are Beta(1 + successes, 1 + failures), where a reward r counts as r and 1 - r of each.
    `scale` widens the posterior, by dividing all counts by its square.
    """

    constants: Literal["practical"] = "practical"
    scale: Positive = 1.0
    models: Models
    rank: int  # of the value that is used, counting from 0 at the top
    top_reward: float  # what an imaginary state pays each step, if the prior leads there

    def setup(self) -> None:
        super().setup()
        self.replans = self.untried_first = False
        self.rank, self.top_reward = 0, 0.0

    def draw(self, lane: Any) -> None:
        pass

    def plan(self, lane: Any, step: int) -> None:
        stats, models = self.stats, self.models
        for after in range(stats.horizon - step):
            layer, ahead = layer_of(stats, stats.horizon - 1 - after), lane.values[after]
            settle(stats, layer, ahead, after)
            if after == 0 or not stats.pooled:
                draw_models(
                    models, stats, layer, self.scale**-2, after > 0 or stats.pooled, lane.rng
                )
            back_up(models, stats, layer, ahead, float32(self.top_reward * after), after > 0)
            self.select(lane.q[after])
            maximise(self, lane.q[after], lane.values[after + 1], float32(after + 1))

    def select(self, q: np.ndarray) -> None:
        """Set `q` to each pair's value of rank `rank`, by as many passes of a bubble sort."""
        values = self.models.values
        for place in range(self.rank + 1):
            top = values[place]
            for model in range(place + 1, len(values)):
                other = values[model]
                for i in range(len(q)):
                    top[i], other[i] = max(top[i], other[i]), min(top[i], other[i])
        for i in range(len(q)):
            q[i] = values[self.rank, i]


class PSRL(PosteriorAgent):
    """Posterior sampling: solve one drawn model.

    `prior` is the Dirichlet weight of each next state, by default 1/S. There are no constants to
    shrink, so "theory" and "practical" are the same.

    References
    ----------
    Osband, Russo and Van Roy (2013), "(More) Efficient Reinforcement Learning via Posterior
    Sampling".
    """

    constants: Constants = "practical"  # type: ignore[assignment]
    prior: Positive | None = None

    def prepare(self) -> None:
        self.models = new_models(
            self.stats, 1, (self.prior or 0) * self.stats.n_states or 1.0, True
        )


class SOSOPSRL(PosteriorAgent):
    """Optimistic sampling: each pair takes the best of `n_models` draws of `PSRL`.

    The paper is about average reward, and moves mass to a random state until a count passes
    S^4 or more. This finite-horizon form leaves that out, and has not been checked against it.

    References
    ----------
    Agrawal and Jia (2017), "Optimistic posterior sampling for reinforcement learning: worst-case
    regret bounds".
    """

    n_models: Count = 4

    def prepare(self) -> None:
        self.models = new_models(self.stats, self.n_models, 1.0, True)


class OPSRL(PosteriorAgent):
    """Optimistic posterior sampling: the best of `n_models` draws, under an optimistic prior.

    The prior is `prior_visits` moves to an imaginary state that pays `prior_reward` a step. The
    defaults are those of the authors' experiments.

    References
    ----------
    Tiapkin et al. (2022), "Optimistic Posterior Sampling for Reinforcement Learning with Few
    Samples and Tight Guarantees".
    """

    n_models: Count = 8
    prior_visits: Positive = 1.0
    prior_reward: NonNegative = 1.0

    def setup(self) -> None:
        super().setup()
        self.top_reward = self.prior_reward

    def prepare(self) -> None:
        self.models = new_models(self.stats, self.n_models, self.prior_visits, False)


class BayesUCBVI(PosteriorAgent):
    """The `quantile` of the draws of `OPSRL`, in place of their maximum.

    The defaults have not been checked against the paper.

    References
    ----------
    Tiapkin et al. (2022), "From Dirichlet to Rubin: Optimistic Exploration in RL without Bonuses".
    """

    n_models: Count = 64
    quantile: Probability = 0.85
    prior_visits: Positive = 1.0
    prior_reward: NonNegative = 1.0

    def setup(self) -> None:
        super().setup()
        self.top_reward = self.prior_reward
        self.rank = self.n_models - max(1, math.ceil(self.quantile * self.n_models))

    prepare = OPSRL.prepare
