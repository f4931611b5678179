"""The base class of private MDP agents: raw data go to one array that no planner reads."""

import dataclasses
import math
from typing import Annotated, Any, Self

import numpy as np
from numpy import float32, uint64

from ots_agents.api.problem import Problem
from ots_agents.api.settings import NonNegative, PerLane, Scratch, defaults
from ots_agents.tabular.choice import best_action
from ots_agents.tabular.counts import MASKED, STEPS, layer_of, stored_reward
from ots_agents.tabular.episodic.base import MDPAgent
from ots_agents.tabular.episodic.published import standard_error, value_range
from ots_agents.tabular.masks import is_forbidden
from ots_agents.tabular.pair import Pair
from ots_agents.tabular.private import calibration
from ots_agents.tabular.private.denoising import END, REWARD
from ots_agents.tabular.private.learner import PrivateLearner
from ots_gym import checks

_NOISE_MARGIN = 3  # standard deviations of Gaussian rewards that the range takes in


class PrivateAgent(MDPAgent, private=True, endless=False):
    """Plans on `stats`, which hold only what has been released. A subclass says how and when."""

    epsilon: Annotated[float, 1e-6, 1e6] = 1.0
    delta: Annotated[float, 1e-30, 0.5] = 1e-6
    scale: NonNegative = 1.0
    sigma: float  # of the noise that a release adds to each sum
    top: float32  # the most that a step can be worth, on the stored scale
    raw: Scratch  # [copy, layer, S, A, cell]: steps are added to copy 0
    errors: Scratch  # [layer, A, S]: the noise's standard deviation in a pair's released sums
    stand_in: PerLane  # the action last played, and the forbidden one that it stood in for

    def released(self) -> Self:
        """Return a copy that holds only what has been released, and is safe to save and share.

        It has no raw data, env or seed, and can go on learning from other people.
        """
        with self._turns:
            problem = self._learner.problem
            copy = type(self)(
                observation_space=self.observation_space,
                action_space=self.action_space,
                horizon=problem.horizon,
                stationary=problem.stationary,
                reward_range=problem.reward_range,
                clocked=problem.clocked,
                **{name: getattr(self, name) for name in defaults(type(self))},
            )
            copy.set_parameters(self.get_parameters())
        return copy

    # Hooks that run in Python

    def setup(self) -> None:
        super().setup()
        stats, self.replans = self.stats, False
        spread = calibration.sensitivity(stats.horizon, stats.pooled)
        self.sigma = calibration.noise_multiplier(self.epsilon, self.delta) * spread
        self.top = float32(max(1, stored_reward(stats, 0.0)) if stats.horizon > 1 else 1)
        self.errors = np.zeros((len(stats.sums), stats.n_actions, stats.n_states), float32)
        self.stand_in = np.zeros(2, np.int64)

    def new_raw(self, n_copies: int) -> np.ndarray:
        """Return zeros for `raw`."""
        shape = *self.counts_shape(), self.stats.n_states + 2
        checks.memory("a private agent's sums", 8 * (n_copies + 12) * math.prod(shape))
        return np.zeros((n_copies, *shape))

    def counts_shape(self) -> tuple[int, int, int]:
        """Return the layers, the states and the actions."""
        return len(self.stats.sums), self.stats.n_states, self.stats.n_actions

    def next_release(self, n_episodes: int) -> int:
        """Return the number of episodes at the release that follows one at `n_episodes`."""
        raise NotImplementedError

    def release(self, n_episodes: int, noise: np.ndarray, sums: Any, variances: Any) -> None:
        """Update the released sums and each pair's variance, from `raw` and `noise` of `sigma`."""
        raise NotImplementedError

    def forget_raw(self, sums: np.ndarray) -> None:
        """Set `raw` to go on from released sums alone."""
        self.raw[...] = 0

    # Hooks that are compiled

    def doubt(self, pair: Pair) -> Any:
        """Return the uncertainty in a pair's value, from sampling and from the noise together."""
        noise = self.errors[
            layer_of(self.stats, pair.step), uint64(pair.action), uint64(pair.state)
        ]
        sampling, hiding = standard_error(pair), noise * value_range(pair) * pair.shrink**2
        return math.sqrt(sampling * sampling + hiding * hiding)

    def untried(self, pair: Pair) -> Any:
        return self.top * pair.steps_left

    def clip(self, value: Any, steps_left: Any) -> Any:
        return min(value, self.top * steps_left)

    def choose(self, lane: Any, step: int, state: int) -> int:
        action = wanted = best_action(self, lane, step, state)
        # Masks are not remembered, for they would show which states were visited. So a forbidden
        # action that looks best is credited with the outcome of the one played in its place.
        if self.stats.found[MASKED] and self.stats.horizon > 1:
            for other in range(self.stats.n_actions):
                is_ahead = self.score(lane, step, state, other) > self.score(
                    lane, step, state, wanted
                )
                wanted = (
                    other if is_ahead and is_forbidden(self.stats, step, state, other) else wanted
                )
        self.stand_in[0], self.stand_in[1] = action, wanted
        return action

    def count_move(
        self, step: int, state: int, action: int, reward: float, next_state: int, ended: bool
    ) -> bool:
        if action == self.stand_in[0] and 0 <= self.stand_in[1] < self.stats.n_actions:
            action = self.stand_in[1]
        self.stand_in[0] = -1
        cells = self.raw[0, layer_of(self.stats, step), uint64(state), uint64(action)]
        cells[END if ended else next_state] += 1
        cells[REWARD] += min(max(stored_reward(self.stats, reward), 0.0), 1.0) - 0.5
        # An episode counts as a whole horizon of steps, so that its length does not show.
        self.stats.totals[STEPS] += self.stats.horizon - step if ended else 1
        return True

    def _new_learner(self, problem: Problem) -> PrivateLearner:
        return PrivateLearner(self, self._constrain(problem), self._seeds)

    def _constrain(self, problem: Problem) -> Problem:
        if problem.reward_range is None:
            raise ValueError(
                f"{type(self).__name__} cannot learn the range of rewards, which would leak: "
                "pass reward_range=(low, high). Rewards are clipped to it"
            )
        (low, high), margin = problem.reward_range, _NOISE_MARGIN * (problem.noise_scale or 0)
        return dataclasses.replace(
            problem,
            stationary=bool(problem.stationary),
            reward_range=(low - margin, high + margin),
            noise_scale=None,
            strict_range=False,
        )
