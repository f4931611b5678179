"""Exact regret for toy-text envs."""

from typing import Any

import gymnasium as gym

from ots_gym.env import TabularEnv
from ots_gym.mdp import TabularMDP
from ots_gym.wrappers import time_limit


class RecordRegret(gym.wrappers.TimeLimit):
    """Adds `info["regret"]` to an env that publishes its table `P`, and truncates at `horizon`.

    `horizon` defaults to the env's time limit. Put it inside any wrapper that changes
    observations, actions or rewards.

    Attributes
    ----------
    mdp : TabularMDP
    cumulative_regret, cumulative_reward : float
        Sums over the wrapper's life.
    """

    def __init__(self, env: gym.Env, horizon: int | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, horizon=horizon)
        inner: Any = env.unwrapped
        if isinstance(inner, TabularEnv):
            raise ValueError(
                "an OTS/ env records its own regret: read env.unwrapped.cumulative_regret"
            )
        self.mdp = TabularMDP.from_gymnasium(env, horizon)
        if (env.observation_space, env.action_space) != (
            inner.observation_space,
            inner.action_space,
        ):
            raise ValueError(
                "RecordRegret must be inside the wrappers that change the env's spaces"
            )
        if (limit := time_limit(env)) is not None and limit < self.mdp.horizon:
            raise ValueError(f"horizon is {horizon}, but the env is cut off after {limit} steps")
        super().__init__(env, self.mdp.horizon)
        self.cumulative_regret = self.cumulative_reward = 0.0
        self._solution = self.mdp.solve()
        self._first_state, self._first_action = (
            inner.observation_space.start,
            inner.action_space.start,
        )
        self._state: int | None = None

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """The env's spec with this wrapper listed, so that `gym.make(spec)` restores it."""
        return gym.Wrapper.spec.fget(self)  # type: ignore[attr-defined]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode."""
        observation, info = super().reset(seed=seed, options=options)
        self._state = observation - self._first_state
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take a step, and report V*(s) - Q*(s, a)."""
        if self._state is None:
            raise gym.error.ResetNeeded("no episode is running: call reset() before step()")
        place, index = (self._elapsed_steps or 0, self._state), int(action) - self._first_action
        if not 0 <= index < self.mdp.n_actions:
            raise ValueError(f"action {action!r} is not in {self.action_space}")
        regret = self._solution.v.item(place) - self._solution.q.item(*place, index)
        observation, reward, terminated, truncated, info = super().step(int(action))
        self._state = None if terminated or truncated else observation - self._first_state
        self.cumulative_regret += regret
        self.cumulative_reward += float(reward)
        return observation, reward, terminated, truncated, {**info, "regret": regret}
