"""Optimistic Thompson Sampling for MDPs, with a prior and noise that fit themselves to the data."""

from typing import Literal

import numpy as np
from numpy import float32

from ots_agents.api.settings import NonNegative, Scratch
from ots_agents.tabular.counts import STEPS, pair_of, vectors
from ots_agents.tabular.doubt import fitted_prior, optimistic_value, take_census
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.pair import Outlook, describe
from ots_agents.tabular.retries import counts_as_untried


class AdaptiveOTSMDP(MDPAgent):
    """Optimistic Thompson sampling for MDPs, with a prior and noise that fit themselves.

        Q = min(top, mean + x sqrt(variance / (n + m + 1)) + reach x^2 (top - mean) / (n + 1))
        x = max(spread z, sqrt(floor (1 + busy) ln(1 + urgency neglect)))
        neglect = (N + k / S) / (A (n + 1)),  busy = min(N / k, 1)

    In episode k, a pair has had n of its state's N visits, and z is a standard normal. An outcome
    is the reward, scaled to [0, 1], plus the next state's value; `top` is 1 plus the best next
    value. `mean` and `variance` are those of the pair's n outcomes together with m typical ones.
    What is typical, and m, are fitted to all the pairs of the step: m is the variance within pairs
    over that between them. The MDP has S states and A actions. Untried actions go first, and
    while some state has never been seen, so do sure moves that have had few tries.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings. The first four
    were fitted on `scripts/tuning_problems.py`. The rule is ours, and has no proved bound.

    Parameters
    ----------
    spread : float, default 0.5
        The size of the draw. It varies the choice among close actions, and now and then retries
        any action, however bad its luck has been.
    floor : float, default 0.4
        How fast the floor rises with neglect. Less risks settling on a wrong action.
    urgency : float, default 12.0
        Raises the floor of all actions alike, so that early mistakes are found early.
    reach : float, default 0.35
        Allows for good outcomes that have not been seen yet, which a variance cannot show.
    scale : float, default 1.0
        Multiplies x. Larger values explore more.
    constants : "practical", default "practical"
        This rule has only constants that were found by experiment.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import AdaptiveOTSMDP
    >>> env = gym.make("OTS/GridWorld-v0", map="SG", horizon=3)
    >>> model = AdaptiveOTSMDP("MlpPolicy", env, seed=0).learn(3000)
    >>> model.greedy_policy[0, 0].item()  # from the start, move right to the goal
    2
    """

    spread: NonNegative = 0.5
    floor: NonNegative = 0.4
    urgency: NonNegative = 12.0
    reach: NonNegative = 0.35
    scale: NonNegative = 1.0
    constants: Literal["practical"] = "practical"
    state_visits: Scratch

    finds_its_scale = True

    def setup(self) -> None:
        super().setup()
        self.retries, self.capped = True, False

    def prepare(self) -> None:
        self.state_visits = vectors(self.stats.sums.shape[2])

    def rate(self, outlook: Outlook, totals: np.ndarray, z: np.ndarray, q: np.ndarray) -> None:
        stats = self.stats
        prior = fitted_prior(take_census(stats, outlook, totals))
        for action in range(stats.n_actions):  # a row by pair lets the main loop vectorise
            for state in range(stats.n_states):
                visits = stats.state_visits[outlook.layer, state]
                self.state_visits[pair_of(stats, state, action)] = visits
        # A state that looks poor is avoided, so its own visits would never raise its floors.
        missed_visits = float32(outlook.episode / stats.n_states)
        # If the top reward is only the best so far, a new action may pay more.
        hope = outlook.steps_left * float32(2 if stats.guessed else 1)
        per_visit = float32(1 / (stats.totals[STEPS] + 1 if stats.endless else outlook.episode))
        for i in range(len(q)):
            pair = describe(stats, outlook, i, totals[0, i], totals[1, i], z[i], q[i])
            tries, visits = float32(pair.visits), self.state_visits[i]
            busy = min(visits * per_visit, float32(1))
            value = optimistic_value(self, pair, prior, tries, visits + missed_visits, busy)
            q[i] = hope if counts_as_untried(stats, outlook, i) else value
