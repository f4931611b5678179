"""Optimistic Thompson Sampling for bandits, with a prior and noise that fit the data."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from ots_agents.api.settings import HalfLife, NonNegative, PerLane, Switch
from ots_agents.tabular.bandits.base import BanditAgent, round_outlook
from ots_agents.tabular.bandits.forgetting import forget, retention
from ots_agents.tabular.choice import best_action
from ots_agents.tabular.counts import STEPS, VISITS, vectors
from ots_agents.tabular.doubt import fitted_prior, optimistic_value, take_census
from ots_agents.tabular.hooks import Move
from ots_agents.tabular.noise import Noise, new_noise


class RatedLane(NamedTuple):
    """A lane with a normal and an index for each arm."""

    rng: np.ndarray
    noise: Noise
    indices: np.ndarray
    nothing_ahead: np.ndarray  # zeros, in place of an MDP's sums of next values


class AdaptiveOTS(BanditAgent, with_states="AdaptiveOTSMDP"):
    """Optimistic Thompson sampling for bandits, with a prior and noise that fit themselves.

        index = min(1, mean + x sqrt(variance / (n + m + 1)) + reach x^2 (1 - mean) / (n + 1))
        x = max(spread z, sqrt(2 floor ln(1 + urgency t / (A (n + 1)))))

    This is the rule of `AdaptiveOTSMDP` in a single state. An arm has had n of t decisions among A
    arms, and z is a standard normal. `mean` and `variance` are those of its rewards, scaled to
    [0, 1], together with m typical ones. What is typical, and m, are fitted to all the arms.
    Decisions whose outcome is still awaited count in n and t, so a batch is shared among the arms.

    It takes the arguments of `Agent`, such as `env` and `seed`, and these settings. The first four
    were fitted on `scripts/tuning_problems.py`. The rule is ours, and has no proved bound.

    Parameters
    ----------
    spread : float, default 0.5
        The size of the draw. It varies the choice among close actions, and now and then retries
        any action, however bad its luck has been.
    floor : float, default 0.4
        How fast the floor rises with neglect. Less risks settling on a wrong action.
    urgency : float, default 25.0
        Raises the floor of all actions alike, so that early mistakes are found early.
    reach : float, default 0.6
        Allows for good outcomes that have not been seen yet, which a variance cannot show.
    scale : float, default 1.0
        Multiplies x. Larger values explore more.
    half_life : float or None, default None
        The number of later rounds after which a round counts half. None forgets nothing.
    n_episodes : int or None, default None
        The run's length. This rule does not use it.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from ots_agents import AdaptiveOTS
    >>> env = gym.make("OTS/BernoulliBandit-v0", means=[0.2, 0.8])
    >>> AdaptiveOTS("MlpPolicy", env, seed=0).learn(1000).counts.argmax().item()
    1
    """

    spread: NonNegative = 0.5
    floor: NonNegative = 0.4
    urgency: NonNegative = 25.0
    reach: NonNegative = 0.6
    scale: NonNegative = 1.0
    half_life: HalfLife | None = None
    forgets: Switch
    retention: float
    decisions: PerLane  # for each arm, its outcomes and those still awaited
    patience: PerLane  # the number of outcomes at which those still awaited are given up
    faded: PerLane  # the number of outcomes for which `decisions` have been faded

    finds_its_scale = True

    def setup(self) -> None:
        self.decisions, self.patience = np.zeros(self.stats.sums.shape[2]), np.zeros(1)
        self.forgets, self.retention = self.half_life is not None, retention(self.half_life)
        self.faded = np.zeros(1)

    def new_lane(self, rng: np.ndarray) -> Any:
        n_padded = self.stats.sums.shape[2]
        return RatedLane(rng, new_noise(1, n_padded), vectors(n_padded), vectors(2, n_padded))

    def plan(self, lane: Any, step: int) -> None:
        stats, z = self.stats, lane.noise.draws[lane.noise.current[0], 0]
        traffic = self.count_decisions()
        prior = fitted_prior(take_census(stats, round_outlook(stats), lane.nothing_ahead))
        # Where the top reward is a guess, an arm that has always paid the same may hide more.
        enough = float32(math.sqrt(traffic / stats.n_actions) if stats.guessed else 0)
        # In a loop of its own the rule vectorises, which it cannot do inside the argmax.
        for action in range(len(z)):
            arm, tries = self.arm(action, z[action]), float32(self.decisions[action])
            index = optimistic_value(self, arm, prior, tries, traffic, float32(1))
            is_due = (tries == 0) | ((tries < enough) & (arm.variance < float32(1e-12)))
            lane.indices[action] = float32(math.inf) if is_due else index

    def count_decisions(self) -> Any:
        """Bring `decisions` up to date with the outcomes, and return their sum."""
        stats, total = self.stats, 0
        awaited = stats.totals[STEPS] <= self.patience[0]
        if not awaited:
            self.patience[0] = 2 * stats.totals[STEPS]
        kept = 1.0 if awaited else 0.0
        if self.forgets:
            kept *= self.retention ** (stats.totals[STEPS] - self.faded[0])
            self.faded[0] = stats.totals[STEPS]
        for action in range(len(self.decisions)):
            decisions = max(self.decisions[action] * kept, stats.sums[0, VISITS, action])
            self.decisions[action] = decisions
            total += int(decisions)
        return float32(total)

    def score(self, lane: Any, step: int, state: int, action: int) -> Any:
        return lane.indices[action]

    def choose(self, lane: Any, step: int, state: int) -> int:
        action = best_action(self, lane, step, state)
        self.decisions[action] += 1
        return action

    def update(self, lane: Any, move: Move) -> None:
        if self.forgets:
            forget(self.stats, self.retention)
