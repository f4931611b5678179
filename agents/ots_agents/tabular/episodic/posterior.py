"""Agents that plan in models drawn from a posterior: Dirichlet transitions and Beta rewards."""

import math
from typing import Any, ClassVar, Literal

import numpy as np
from numpy import float32, uint64

from ots_agents.api.settings import Constants, Count, NonNegative, Positive, Probability
from ots_agents.tabular import endless
from ots_agents.tabular.backups import settle, sweep
from ots_agents.tabular.counts import VISITS, layer_of, value_after_the_end
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.masks import maximise
from ots_agents.tabular.models import (
    Models,
    back_up,
    draw_models,
    failures_expected,
    new_models,
    penalty_of,
    reward_posterior,
)
from ots_agents.tabular.pair import Outlook

_ZERO = float32(0)


class PosteriorAgent(MDPAgent, bounded_rewards=True):
    """Draws models for each episode, and rates a pair by the highest, or k-th highest, value.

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

    def draw_for_all_steps(self, lane: Any) -> None:
        """Draw the models where there is no horizon."""
        draw_models(self.models, self.stats, uint64(0), self.scale**-2, True, lane.rng)

    endless_hooks: ClassVar[dict[str, Any]] = {"plan": endless.plan, "draw": draw_for_all_steps}

    def plan(self, lane: Any, step: int) -> None:
        stats, models = self.stats, self.models
        for after in range(stats.horizon - step):
            layer, ahead = layer_of(stats, stats.horizon - 1 - after), lane.values[after]
            settle(stats, layer, ahead, float32(value_after_the_end(stats, after)))
            if after == 0 or not stats.pooled:
                draw_models(
                    models, stats, layer, self.scale**-2, after > 0 or stats.pooled, lane.rng
                )
            back_up(models, stats, layer, ahead, float32(self.top_reward * after), after > 0)
            self.select(lane.q[after])
            self.raise_values(lane, layer, ahead, lane.q[after])
            outlook = Outlook(layer, float32(after + 1), 0.0, _ZERO, _ZERO, _ZERO, _ZERO)
            maximise(self, outlook, lane.q[after], lane.values[after + 1])

    def back_up(self, lane: Any, outlook: Outlook, ahead: np.ndarray, q: np.ndarray) -> None:
        # The imaginary state pays for ever, which no state that has been reached can beat.
        imaginary = float32(self.top_reward * outlook.best_next)
        back_up(self.models, self.stats, outlook.layer, ahead, imaginary, True)
        self.select(q)
        self.raise_values(lane, outlook.layer, ahead, q)

    def raise_values(self, lane: Any, layer: uint64, ahead: np.ndarray, q: np.ndarray) -> None:
        """Adjust the drawn values of one step."""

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
    """Posterior sampling for MDPs: draw one model for each episode, and play its best policy.

        Q = r + P V
        r ~ Beta(1 + successes, 1 + failures)
        P ~ Dirichlet(prior + counts of the next states)

    Each state-action pair has its own draws of r and P. V is the highest Q of each state at the
    next step. A reward x, scaled to [0, 1], counts as x successes and 1 - x failures.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    scale : float, default 1.0
        Multiplies the width of the posterior, by dividing all counts by its square.
    constants : "practical" or "theory", default "practical"
        Both are the same, since the rule has no constants to shrink.
    optimistic : bool, default False
        Raises each drawn Q to its posterior mean: O-TS with drawn transitions, as section 6.2 of
        Zhang (2023) suggests.
    prior : float or None, default None
        The Dirichlet weight of each next state. If None, it is 1 / S for S states.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Osband, Russo and Van Roy (2013), "(More) Efficient Reinforcement Learning via Posterior
    Sampling".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import PSRL
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = PSRL("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
    """

    constants: Constants = "practical"  # type: ignore[assignment]
    prior: Positive | None = None
    optimistic: bool = False

    def prepare(self) -> None:
        self.models = new_models(
            self.stats, 1, (self.prior or 0) * self.stats.n_states or 1.0, True
        )

    def raise_values(self, lane: Any, layer: uint64, ahead: np.ndarray, q: np.ndarray) -> None:
        if not self.optimistic:
            return
        stats, weight = self.stats, self.scale**-2
        mass, prior_failures = self.models.prior_mass, failures_expected(stats, layer)
        by_prior = mass * sum(ahead[: stats.n_states]) / stats.n_states
        sweep(stats, layer, ahead, float32(0), lane.totals)
        for pair in range(len(q)):
            successes, failures = reward_posterior(stats, layer, pair, weight, prior_failures)
            by_data, visits = weight * lane.totals[0, pair], stats.sums[layer, VISITS, pair]
            mean_ahead = (by_prior + by_data) / (mass + weight * visits)
            reward = successes / (successes + failures) + penalty_of(stats, layer, pair)
            q[pair] = max(q[pair], reward + mean_ahead)


class SOSOPSRL(PosteriorAgent):
    """Optimistic posterior sampling: each state-action pair takes the best of J drawn models.

        Q = max over J draws of (r + P V)
        r ~ Beta(1 + successes, 1 + failures)
        P ~ Dirichlet(prior + counts of the next states)

    The prior gives 1 / S to each of the S states. V is the highest Q of each state at the next
    step. A reward x, scaled to [0, 1], counts as x successes and 1 - x failures.

    The paper is about average reward, and moves mass to a random state until a count passes S^4 or
    more. This finite-horizon form leaves that out.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    n_models : int, default 4
        How many models are drawn for each episode, J.
    scale : float, default 1.0
        Multiplies the width of the posterior, by dividing all counts by its square.
    constants : "practical", default "practical"
        This rule has only constants that were found by experiment.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Agrawal and Jia (2017), "Optimistic posterior sampling for reinforcement learning: worst-case
    regret bounds".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import SOSOPSRL
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = SOSOPSRL("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
    """

    n_models: Count = 4

    def prepare(self) -> None:
        self.models = new_models(self.stats, self.n_models, 1.0, True)


class OPSRL(PosteriorAgent):
    """Optimistic posterior sampling: the best of J drawn models, under an optimistic prior.

        Q = max over J draws of (r + P V)
        r ~ Beta(1 + successes, 1 + failures)
        P ~ Dirichlet(prior + counts of the next states)

    The prior is `prior_visits` moves to an imaginary state that pays `prior_reward` a step, so a
    rarely tried state-action pair looks good. V is the highest Q of each state at the next step. A
    reward x, scaled to [0, 1], counts as x successes and 1 - x failures. The defaults are those of
    the authors' experiments.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    n_models : int, default 8
        How many models are drawn for each episode, J.
    prior_reward : float, default 1.0
        What the imaginary state pays a step, where 1 is the top reward.
    prior_visits : float, default 1.0
        The weight of the prior, as a number of visits.
    scale : float, default 1.0
        Multiplies the width of the posterior, by dividing all counts by its square.
    constants : "practical", default "practical"
        This rule has only constants that were found by experiment.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Tiapkin et al. (2022), "Optimistic Posterior Sampling for Reinforcement Learning with Few
    Samples and Tight Guarantees".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import OPSRL
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = OPSRL("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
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
    """Plan with an upper quantile of each value's posterior, estimated from J drawn models.

        Q = the quantile over J draws of (r + P V)
        r ~ Beta(1 + successes, 1 + failures)
        P ~ Dirichlet(prior + counts of the next states)

    The prior is `prior_visits` moves to an imaginary state that pays `prior_reward` a step, so a
    rarely tried state-action pair looks good. V is the highest Q of each state at the next step. A
    reward x, scaled to [0, 1], counts as x successes and 1 - x failures. The defaults have not been
    checked against the paper.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings.

    Parameters
    ----------
    n_models : int, default 64
        How many models are drawn for each episode, J.
    prior_reward : float, default 1.0
        What the imaginary state pays a step, where 1 is the top reward.
    prior_visits : float, default 1.0
        The weight of the prior, as a number of visits.
    quantile : float, default 0.85
        Which quantile of the draws is used. 1 is their maximum, as in `OPSRL`.
    scale : float, default 1.0
        Multiplies the width of the posterior, by dividing all counts by its square.
    constants : "practical", default "practical"
        This rule has only constants that were found by experiment.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    References
    ----------
    Tiapkin et al. (2022), "From Dirichlet to Rubin: Optimistic Exploration in RL without Bonuses".

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import BayesUCBVI
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = BayesUCBVI("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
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
