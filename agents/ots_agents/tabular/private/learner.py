"""Counts people, and releases their sums on a schedule that does not depend on the data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ots_agents.api.archive import member
from ots_agents.api.learner import Arrays
from ots_agents.api.problem import Problem
from ots_agents.api.seeds import HIDING, Seeds
from ots_agents.tabular.counts import EPISODES, STEPS, new_counts
from ots_agents.tabular.lanes import Cursor
from ots_agents.tabular.learner import TabularLearner
from ots_agents.tabular.private.denoising import as_counts, stands_out

_LARGEST = 2.0**53


class PrivateLearner(TabularLearner):
    """The `Learner` of a `PrivateAgent`. `learned` is what was released, `progress` the rest."""

    def __init__(self, agent: Any, problem: Problem, seeds: Seeds) -> None:
        super().__init__(agent, problem, seeds)
        self._may_stray = False
        self._sums, self._variances = np.zeros(agent.raw.shape[1:]), np.zeros(agent.counts_shape())
        self._due, self._n_lanes = agent.next_release(0), 1

    def restart(self, n_lanes: int) -> None:
        for cursor in self.cursors:
            self._count_people(cursor.step > 0)
        super().restart(n_lanes)
        self._n_lanes = n_lanes

    def act(self, lane: int, observation: int, mask: Any = None, once: bool = False) -> int:
        self._arrive(self.cursors[lane], observation)
        return super().act(lane, observation, mask, once=True)

    def note_mask(self, lane: int, observation: int, mask: np.ndarray) -> None:
        pass

    def observe(self, lane: int, observation: int, action: int, reward: float, *rest: Any) -> None:
        self._arrive(cursor := self.cursors[lane], observation)
        _, terminated, truncated = rest
        steps_left = self.problem.horizon - 1 - cursor.step
        if steps_left and (terminated or truncated) and self._n_lanes > 1:
            raise ValueError(
                "an episode ended early, which would move other sub-envs' people to other "
                "releases: train a private agent on one env"
            )
        super().observe(lane, observation, action, self.problem.checked_reward(reward), *rest)
        self.stats.totals[STEPS] += steps_left * (truncated and not terminated)
        self._count_people(0)

    def can_fuse(self, env: Any) -> bool:
        return super().can_fuse(env) and not env.mdp.masked

    def run_fused(self, env: Any, n_steps: int, last_episode: int) -> None:
        super().run_fused(env, n_steps, min(last_episode, self._due))
        self._count_people(0)

    def learned(self) -> Arrays:
        return {
            "sums": self._sums,
            "variances": self._variances,
            "calibration": np.array([self._agent().sigma, self.stats.low, self.stats.width]),
            "episodes": np.array([self.n_episodes, self._due]),
        }

    def set_learned(self, arrays: Mapping[str, np.ndarray]) -> None:
        sums = member(arrays, "sums", self._sums.shape, -_LARGEST, _LARGEST)
        variances = member(arrays, "variances", self._variances.shape, 0, 1e30)
        n_episodes, due = (
            member(arrays, "episodes", (2,), 0, 2**40, whole=True).astype(int).tolist()
        )
        calibration = member(arrays, "calibration", (3,))
        if not np.allclose(calibration, self.learned()["calibration"], rtol=1e-9, atol=0):
            raise ValueError(
                "calibration differs: the epsilon, delta, n_episodes and reward_range of a run "
                "cannot change"
            )
        if due != self._agent().next_release(n_episodes):
            raise ValueError(f"episodes has a release at {due}, which is not on the schedule")
        self._sums, self._variances, self._due = sums.astype(float), variances.astype(float), due
        self.stats.totals[:] = n_episodes * self.problem.horizon, n_episodes
        self._agent().forget_raw(self._sums)
        self._show()

    def progress(self) -> Arrays:
        return super().progress() | {
            "raw/sums": self._agent().raw,
            "raw/steps": np.array(self.n_steps),
        }

    def set_progress(self, arrays: Mapping[str, np.ndarray]) -> None:
        raw = self._agent().raw
        raw[...] = member(arrays, "raw/sums", raw.shape, -_LARGEST, _LARGEST)
        self.stats.totals[STEPS] = member(arrays, "raw/steps", (), 0, 2**60, whole=True)
        super().set_progress(arrays)

    def take_over(self, old: Problem, arrays: Arrays) -> None:
        raise ValueError("a private agent's horizon, pooling and reward range cannot change")

    def _arrive(self, cursor: Cursor, observation: int) -> None:
        step = cursor.step
        self._locate(cursor, observation)
        if cursor.step < step:  # someone else begins, though the last episode was not said to end
            self.stats.totals[STEPS] += self.problem.horizon - step
            self._count_people(1)

    def _count_people(self, n_ended: int) -> None:
        """Count episodes that were cut short, and release if it is time to."""
        self.stats.totals[EPISODES] += n_ended
        if (n_episodes := self.n_episodes) < self._due:
            return
        agent, seeds = self._agent(), self._seeds
        # Without a seed, neither a file nor the exploring draws say anything about this noise.
        rng = np.random.default_rng(
            None if seeds.seed is None else seeds.stream(HIDING, n_episodes)
        )
        noise = rng.normal(0, agent.sigma, self._sums.shape)
        agent.release(n_episodes, noise, self._sums, self._variances)
        self._due = agent.next_release(n_episodes)
        self._show()

    def _show(self) -> None:
        """Make the counts that planners and users see."""
        stats = self.stats
        empty = new_counts(self.problem, stats.pooled, (stats.low, stats.width, 0.0, False))
        sums = self._sums * stands_out(self._sums, self._variances)[..., None]
        self._agent().errors[...] = np.sqrt(self._variances).swapaxes(1, 2)
        self._replace_counts(as_counts(empty, sums, stats.totals))
