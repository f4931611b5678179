"""SB3's replay buffers, read in stretches of consecutive steps, and with action masks."""

from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common import buffers


class Stretches(NamedTuple):
    """Transitions laid out [step, stretch]. Observations have those two axes as one."""

    observations: Any
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: Any
    next_masks: np.ndarray  # all false where the env did not say
    terminated: np.ndarray
    goes_on: np.ndarray  # whether the next row is this episode's next step


class StretchBuffer(buffers.ReplayBuffer):
    """A replay buffer that also knows which actions were allowed next."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        n_actions = self.action_space.n  # type: ignore[attr-defined]
        self.next_forbidden = np.zeros((self.buffer_size, self.n_envs, n_actions), bool)

    def cut(self) -> None:
        """Mark the last steps as truncated, because the envs are about to be reset."""
        self.timeouts[self.pos - 1, self.dones[self.pos - 1] == 0] = 1
        self.dones[self.pos - 1] = 1

    def stretches(self, ages: np.ndarray, envs: np.ndarray, length: int, env: Any) -> Stretches:
        """Return the stretches that ended `ages` steps ago in `envs`. `env` is a VecNormalize."""
        ages = (ages + np.arange(length)[::-1, None]) % self.size()
        at = (self.pos - 1 - ages) % self.buffer_size, np.broadcast_to(envs, ages.shape)
        flat, dones = (at[0].ravel(), at[1].ravel()), self.dones[at] > 0
        return Stretches(
            self.read(self.observations, flat, env),
            self.actions[at][..., 0],
            self._normalize_reward(self.rewards[at], env),
            self.read(self.next_observations, flat, env),
            ~self.next_forbidden[at],
            dones & (self.timeouts[at] == 0),
            ~dones & (ages > 0),
        )

    def read(self, stored: Any, at: Any, env: Any) -> Any:
        """Return some of the stored observations as tensors."""
        if not isinstance(stored, dict):
            return self.to_torch(self._normalize_obs(stored[at], env), copy=False)  # type: ignore[arg-type]
        parts: Any = self._normalize_obs({key: part[at] for key, part in stored.items()}, env)
        return {key: self.to_torch(part, copy=False) for key, part in parts.items()}


class DictStretchBuffer(StretchBuffer, buffers.DictReplayBuffer):
    """The same for Dict observations."""
