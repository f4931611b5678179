"""An agent in the engine's terms, where states and actions are numbers."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ots_agents.engine import history
from ots_agents.engine.counts import STEPS, Counts, fits, new_counts, with_room
from ots_agents.engine.hooks import Hooks
from ots_agents.engine.pooling import Audit
from ots_agents.engine.program import Program
from ots_agents.engine.settings import annotations, checked_settings, defaults
from ots_gym import checks
from ots_gym.sampling import new_rng

_TRAINING, PREDICTING, INSPECTING, ENV_SEEDS = range(4)


@dataclass(frozen=True)
class Problem:
    """All that an agent knows beforehand."""

    horizon: int
    n_states: int
    n_actions: int
    clocked: bool  # whether observations are step * n_states + state
    stationary: bool | None  # None: pool steps while the data allow it
    reward_range: tuple[float, float]
    strict_range: bool  # whether a reward outside it is an error, rather than widening it
    noise_scale: float | None


@dataclass(slots=True)
class Cursor:
    """Where one stream of episodes stands."""

    lane: Any
    step: int = 0
    state: int = -1
    planned: bool = False


class Learner(Hooks):
    """Keeps the counts in order, and calls the compiled hooks."""

    def __init__(self, problem: Problem, seed: int | None, settings: dict[str, Any]) -> None:
        vars(self).update(checked_settings(type(self), settings))
        sizes = problem.horizon, problem.n_states, problem.n_actions
        checks.horizon(*sizes)
        if problem.noise_scale is not None and self._bounded_rewards:
            raise ValueError(
                f"{type(self).__name__} needs bounded rewards, but the env's noise is Gaussian"
            )
        self._problem = replace(problem, strict_range=True) if self._fixed_range else problem
        scale, by_pair = self._first_scale(), self._reads_by_pair
        self.stats = new_counts(*sizes, problem.stationary is not False, *scale, by_pair)
        self._audit = None
        if problem.stationary is None and problem.horizon > 1:
            self._audit = Audit(new_counts(*sizes, False, *scale, by_pair))
        self.setup()
        self._seed_lanes(seed)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in defaults(type(self)):  # `setup` has already worked constants out from it
            raise AttributeError(f"{name} is fixed: pass it to the constructor, or to load")
        if name in annotations(type(self)):
            vars(self).pop("_program", None)  # its snapshot may hold the old value
        super().__setattr__(name, value)

    @functools.cached_property
    def _program(self) -> Program:
        self.prepare()
        return Program(self, self._cursors[0].lane)

    def _first_scale(self) -> tuple[float, float, float]:
        (low, high), noise = self._problem.reward_range, self._problem.noise_scale
        if noise is None:
            return low, high - low, 0.0
        if self._noise_as_unit:  # the published formulas are for noise of variance 1
            return 0.0, noise, 100.0
        width = max(high - low, 2 * noise)
        return low, width, 2 * noise / width

    def _seed_lanes(self, seed: int | None) -> None:
        self.seed = None if seed is None else checks.whole_number("seed", seed, least=0)
        self._entropy = np.random.SeedSequence(self.seed).entropy
        self._cursors = [self._new_cursor(_TRAINING, 0)]
        self._predicting: list[Cursor] = []

    def _stream(self, purpose: int, number: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self._entropy, spawn_key=(purpose, number))

    def _new_cursor(self, purpose: int, number: int) -> Cursor:
        return Cursor(self.new_lane(new_rng(self._stream(purpose, number))))

    def _cursors_for(self, n_envs: int, purpose: int = _TRAINING) -> list[Cursor]:
        cursors = self._cursors if purpose == _TRAINING else self._predicting
        cursors.extend(self._new_cursor(purpose, i) for i in range(len(cursors), n_envs))
        return cursors[:n_envs]

    def _abandon_episodes(self) -> None:
        for cursor in self._cursors:
            cursor.step, cursor.state, cursor.planned = 0, -1, False

    def _locate(self, cursor: Cursor, observation: int) -> None:
        """Move the cursor to an observation. An unexpected one starts a new episode."""
        problem = self._problem
        if not problem.clocked:
            if observation != cursor.state:
                cursor.step, cursor.state = 0, observation
        elif observation < problem.horizon * problem.n_states:
            cursor.step, cursor.state = divmod(observation, problem.n_states)
        else:
            raise ValueError(f"observation {observation} ends an episode: reset the env first")

    def _act(self, cursor: Cursor, observation: int) -> int:
        self._locate(cursor, observation)
        program, fresh = self._program, cursor.step == 0 or not cursor.planned
        cursor.planned = True
        return program.act(program.agent, cursor.lane, cursor.step, cursor.state, fresh)

    def _observe(
        self,
        cursor: Cursor,
        action: int,
        reward: float,
        next_observation: int,
        terminated: bool,
        truncated: bool,
    ) -> bool:
        """Learn from a step taken at the cursor, and return whether the episode is over."""
        problem, step = self._problem, cursor.step
        is_last = step + 1 == problem.horizon
        done = terminated or truncated or is_last
        if problem.clocked:  # `terminated` at the last step says nothing about the state
            next_state, ended = next_observation % problem.n_states, terminated and not is_last
        else:
            next_state, ended = problem.n_states if terminated else next_observation, terminated
        if problem.strict_range:
            reward = self._checked_reward(reward)
        transition = step, cursor.state, action, reward, next_state, ended
        while not self._program.observe(self._program.agent, cursor.lane, *transition, done):
            self._make_room(reward, ended and not is_last)
        if done:
            cursor.step, cursor.state, cursor.planned = 0, -1, False
        else:
            cursor.step, cursor.state = step + 1, next_state
        if self._audit is not None:
            self._check_pooling(self._audit, transition, done)
        return done

    def _checked_reward(self, reward: float) -> float:
        if not math.isfinite(reward):
            raise ValueError(f"reward must be a finite number, got {reward}")
        low, high = self._problem.reward_range
        if not self._problem.strict_range or low <= reward <= high:
            return reward
        nearest = min(max(reward, low), high)
        if not math.isclose(reward, nearest, rel_tol=1e-6):  # VecEnvs round to float32
            raise ValueError(f"reward {reward} is outside reward_range=({low}, {high})")
        return nearest

    def _make_room(self, reward: float, ended_early: bool) -> None:
        self._checked_reward(reward)
        for value in (reward, 0.0) if ended_early else (reward,):
            if not fits(self.stats, value):
                self._widen(value)
        self.stats = with_room(self.stats)

    def _widen(self, reward: float) -> None:
        old = self.stats
        if self._noise_as_unit and old.slack:  # keep the unit, and move to where float32 is precise
            scale = reward if old.totals[STEPS] == 0 else old.low, old.width, math.inf
        else:
            margin = old.slack * old.width
            low, high = min(old.low, reward + margin), max(old.low + old.width, reward - margin)
            scale = low, high - low, margin / (high - low)
        if not math.isfinite(scale[1]):
            raise ValueError(f"reward {reward} is too far from the others for floating point")
        if self._audit is not None:
            self._audit.stats = history.rescaled(self._audit.stats, *scale)
        self._replace_counts(history.rescaled(old, *scale))
        self.widened(old)

    def _check_pooling(self, audit: Audit, transition: tuple[Any, ...], done: bool) -> None:
        while not audit.record(audit.stats, *transition):
            audit.stats = with_room(audit.stats)
        if done and audit.objects(int(self.stats.totals[STEPS])):
            audit.stats.totals[:] = self.stats.totals
            self._audit = None
            self._replace_counts(audit.stats)

    def _replace_counts(self, stats: Counts) -> None:
        """Switch to counts on another scale or with other layers, which outdates every plan."""
        self.stats = stats
        for cursor in self._cursors + self._predicting:
            cursor.lane, cursor.planned = self.new_lane(cursor.lane.rng), False
