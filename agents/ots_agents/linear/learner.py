"""Keeps a linear agent's regression up to date, and calls its compiled rule."""

import functools
import math
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ots_agents.api.archive import member
from ots_agents.api.contexts import ContextCodec
from ots_agents.api.learner import Arrays
from ots_agents.api.problem import Problem
from ots_agents.api.seeds import INSPECTING, PREDICTING, TRAINING, Seeds
from ots_agents.compiling.program import Program
from ots_agents.linear import loops
from ots_agents.linear.regression import FITTED_AT, REFIT_AT, ROUNDS, new_regression, refit
from ots_gym import ContextualEnv, checks
from ots_gym.contextual.features import LARGEST
from ots_gym.jit.sampling import draw_uniform, new_rng

_GROWTH = 0.3  # a refit is due when the data have grown by this share
_REFITS_A_HALF_LIFE = 8
_COMPILED = "program", "_tally", "_observe", "_run_fused"


class LinearLearner:
    """The `Learner` of a `LinearAgent`. Rounds are independent, so all lanes are one."""

    def __init__(self, agent: Any, problem: Problem, seeds: Seeds, codec: ContextCodec) -> None:
        if problem.n_states != codec.size:
            raise ValueError(f"the problem has {problem.n_states} features, its space {codec.size}")
        self.problem, self._codec = problem, codec
        self.data = agent.stats = new_regression(problem.n_states, problem.n_actions)
        self._work, self._wins = loops.new_workspace(self.data), np.zeros(problem.n_actions)
        self._all_arms = np.ones(problem.n_actions, bool)
        self.follow(agent)
        self.seed(seeds)
        agent.setup()
        self._refit()

    def follow(self, agent: Any) -> None:
        self._agent: Any = weakref.ref(agent)

    def forget_program(self) -> None:
        for name in _COMPILED:
            vars(self).pop(name, None)

    @property
    def n_steps(self) -> int:
        return self.data.clock.item(ROUNDS)

    @property
    def n_episodes(self) -> int:
        return self.n_steps

    def uniform(self) -> float:
        return draw_uniform(self.rng)

    def seed(self, seeds: Seeds) -> None:
        self._seeds = seeds
        self.rng, self._predicting = (new_rng(seeds.stream(i, 0)) for i in (TRAINING, PREDICTING))

    def restart(self, n_lanes: int) -> None:
        pass

    def places(self, n_lanes: int) -> None:
        return None

    # Learning

    def act(self, lane: int, observation: np.ndarray, mask: Any = None, once: bool = False) -> int:
        return self._choose(self.rng, observation, mask, 1, self._wins)

    def note_mask(self, lane: int, observation: Any, mask: np.ndarray) -> None:
        pass  # no context comes twice

    def observe(
        self,
        lane: int,
        observation: np.ndarray,
        action: int,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
    ) -> None:
        if self.problem.strict_range or not abs(reward) < LARGEST:
            reward = self._checked(reward)
        if self._observe(self.program.agent, self._work, observation, action, reward):
            self._refit()

    def check_log(self, *columns: np.ndarray) -> None:
        if len(rewards := columns[2]):
            self._checked(rewards.min()), self._checked(rewards.max())

    def can_fuse(self, env: Any) -> bool:
        methods = (getattr(getattr(env, name), "__func__", None) for name in ("step", "reset"))
        is_intact = tuple(methods) == (ContextualEnv.step, ContextualEnv.reset)
        return is_intact and not self.problem.strict_range

    def run_fused(self, env: Any, n_steps: int, last_episode: int) -> None:
        due = self.data.clock.item(REFIT_AT)
        contexts, rewards, _ = env.upcoming(min(n_steps, min(last_episode, due) - self.n_steps))
        arms = np.zeros(len(contexts), np.int64)
        block = contexts, rewards, self._all_arms, arms
        self._run_fused(self.program.agent, self._work, self.rng, *block)
        if self.n_steps == due:
            self._refit()
        env.play(arms)

    # Looking

    def predict(
        self,
        observations: list[np.ndarray],
        state: Any,
        episode_start: Any,
        deterministic: bool,
        masks: Any,
    ) -> tuple[list[int], Any]:
        if deterministic:
            means = self.means(np.array(observations).reshape(-1, self.problem.n_states))
            means = means if masks is None else np.where(masks, means, -np.inf)
            return means.argmax(axis=1).tolist(), None
        rounds = zip(
            observations, [None] * len(observations) if masks is None else masks, strict=True
        )
        return [self._choose(self._predicting, *each, 1, self._wins) for each in rounds], None

    def count_choices(
        self, observation: np.ndarray, step: int, n_samples: int, mask: Any, training: bool = False
    ) -> np.ndarray:
        rng = self.rng if training else new_rng(self._seeds.stream(INSPECTING, 0))
        self._choose(rng, observation, mask, n_samples, wins := np.zeros(self.problem.n_actions))
        return wins

    def means(self, contexts: np.ndarray) -> np.ndarray:
        """Return each arm's estimated reward in each context."""
        origin, weights = self.data.origin, self.data.weights
        return (contexts - origin[:-1]) @ weights[1:] + weights[0] + origin[-1]

    # Saving

    def learned(self) -> Arrays:
        return self.data._asdict() | {"feature_names": np.array(self._codec.names, str)}

    def set_learned(self, arrays: Mapping[str, np.ndarray]) -> None:
        def read(name: str, own: np.ndarray) -> np.ndarray:
            if own.dtype == np.int64:
                return member(arrays, name, own.shape, 0, 2**60, whole=True)
            limit = 3 * LARGEST if name in ("origin", "extremes") else 1e250
            return member(arrays, name, own.shape, 0 if name == "noise" else -limit, limit)

        found = {name: read(name, own) for name, own in self.data._asdict().items()}
        clock, names = found["clock"], np.asarray(arrays.get("feature_names", 0))
        if not clock[FITTED_AT] <= clock[ROUNDS] == found["pulls"].sum() < clock[REFIT_AT]:
            raise ValueError(f"clock is {clock}, which does not fit pulls")
        if names.dtype.kind != "U" or names.shape not in ((0,), (self.problem.n_states,)):
            raise ValueError("feature_names must be empty, or hold a text for each feature")
        squares = found["sums"].diagonal(axis1=1, axis2=2)
        checks.require(squares >= 0, "the diagonal of sums", squares, "is negative")
        for name, own in self.data._asdict().items():
            own[...] = found[name]
        self._codec.names = tuple(names.tolist())

    def progress(self) -> Arrays:
        return {"lanes/0/rng": self.rng}

    def set_progress(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.rng[:] = member(arrays, "lanes/0/rng", (1,), 0, 2**64, whole=True)

    def take_over(self, old: Problem, arrays: Arrays) -> None:
        for name in ("origin", "extremes", "sums", "pulls", "clock"):
            getattr(self.data, name)[: len(arrays[name])] = arrays[name]
        self.set_progress(arrays)
        self._refit()

    def __getstate__(self) -> dict[str, Any]:
        return {k: each for k, each in vars(self).items() if k not in (*_COMPILED, "_agent")}

    # Helpers

    def _refit(self) -> None:
        agent, data, n_rounds = self._agent(), self.data, self.n_steps
        half_life = getattr(agent, "half_life", None) or math.inf
        data.sums[...] *= 0.5 ** ((n_rounds - data.clock[FITTED_AT]) / half_life)
        refit(data, agent.prior(data))
        wait = min(_GROWTH * n_rounds, half_life / _REFITS_A_HALF_LIFE)
        data.clock[FITTED_AT], data.clock[REFIT_AT] = n_rounds, n_rounds + 1 + int(wait)

    def _checked(self, reward: float) -> float:
        reward = self.problem.checked_reward(reward)
        return checks.number("reward", reward, -LARGEST, LARGEST)

    def _choose(
        self, rng: np.ndarray, context: np.ndarray, mask: Any, n_draws: int, wins: np.ndarray
    ) -> int:
        allowed = self._all_arms if mask is None else np.ascontiguousarray(mask)
        return self._tally(self.program.agent, self._work, rng, context, allowed, n_draws, wins)

    @functools.cached_property
    def program(self) -> Program:
        """The agent's rule, ready to compile."""
        return Program(self._agent(), (loops.Arm,))

    @functools.cached_property
    def _tally(self) -> Callable[..., int]:
        arguments = self.rng, np.zeros(1), self._all_arms, 1, self._wins
        return self.program.compile(loops.tally, self._work, *arguments)

    @functools.cached_property
    def _observe(self) -> Callable[..., bool]:
        return self.program.compile(loops.observe, self._work, np.zeros(1), 0, 0.0)

    @functools.cached_property
    def _run_fused(self) -> Callable[..., None]:
        block = np.zeros((2, 2)), np.zeros((2, 2)), self._all_arms, np.zeros(1, np.int64)
        return self.program.compile(loops.run_fused, self._work, self.rng, *block, nogil=True)
