"""Optimistic Thompson Sampling with networks."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from ots_agents.deep import pseudo_counts
from ots_agents.deep.base import EnsembleDQN
from ots_agents.deep.replay import Stretches
from ots_agents.deep.returns import traced_returns
from ots_gym import checks

VALUE, NOVELTY = 0, 1  # the two members
_NOVELTY_DISCOUNT, _SHARPNESS = 0.99, 6
_RECENT = 8  # steps; younger ones are replayed about equally often
_STEPS_A_LOOK, _CHUNK = 16, 1024
_DEFAULTS = {
    "buffer_size": 100_000,
    "batch_size": 128,
    "n_steps": 16,
    "train_freq": 8,
    "gradient_steps": 3,
    "target_update_interval": 8,
}


class OTSDQN(EnsembleDQN):
    """A DQN that explores deeply, by a draw over an optimistic floor.

        action = argmax of Q + max(z, floor) (scale sqrt(U) + curiosity U^6)
        U(s, a) = max(1 / (n(s, a) + 1), 0.99 x the mean of the next state's best U)

    z is a standard normal, drawn for each episode, and n is a pseudo-count. So U says how new the
    newest pair within reach is. One network learns Q, in units of the largest reward so far, and
    a second learns U. The rule is ours, and has no proved bound.

    It takes the arguments of SB3's `DQN`. The defaults differ: a buffer of 100,000, three batches
    of 128 every 8 steps, new targets as often, and no epsilon. `n_steps` (16) is the length of the
    stretches that a batch is made of.

    Parameters
    ----------
    learning_rate : float or schedule, default 0.003
        Adam's.
    floor : float, default 0.5
        The least draw. At 0, half of the episodes are greedy.
    scale : float, default 1.0
        The weight of the doubt that fades slowly, as 1 / sqrt(n).
    curiosity : float, default 100.0
        What reaching a pair that has never been tried is worth.

    Examples
    --------
    >>> from ots_agents import OTSDQN
    >>> model = OTSDQN("MlpPolicy", "CartPole-v1", seed=0).learn(200)
    >>> action, _ = model.predict([0, 0, 0.1, 0], deterministic=True)
    """

    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: Any = 3e-3,
        *,
        floor: float = 0.5,
        scale: float = 1.0,
        curiosity: float = 100.0,
        **options: Any,
    ) -> None:
        self.floor = checks.number("floor", floor)
        self.scale = checks.number("scale", scale, low=0)
        self.curiosity = checks.number("curiosity", curiosity, low=0)
        self._reward_unit, self._n_stored = 0.0, 0
        super().__init__(policy, env, learning_rate, **_DEFAULTS | options)

    def _design(self) -> dict[str, Any]:
        return {"n_members": 2, "layer_norm": True, "dueling": True}

    def _draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return np.maximum(rng.standard_normal(size), self.floor)

    def _rate(self, inputs: Any, draws: np.ndarray) -> np.ndarray:
        value, ahead = self.policy.outputs(self.q_net, inputs).cpu().numpy()
        novelty = self._novelty(inputs, ahead)
        doubt = self.scale * np.sqrt(novelty) + self.curiosity * novelty**_SHARPNESS
        return value + draws[:, None] * doubt

    def _novelty(self, inputs: Any, ahead: np.ndarray) -> np.ndarray:
        """Return U, given what the network expects of the next state."""
        here = pseudo_counts.novelty(self._counts, self.policy.scalers.rows(inputs))
        return np.minimum(np.maximum(ahead, here.reshape(ahead.shape)), 1)

    def _ages(self, size: int) -> np.ndarray:
        """Half are uniform. Half are uniform in the logarithm, so that news spreads quickly."""
        n_rows, draws = self.replay_buffer.size(), self._rng.random(size)
        young = _RECENT * ((n_rows / _RECENT + 1) ** draws - 1)
        return np.where(np.arange(size) % 2, young, n_rows * draws).astype(int)

    def _targets(self, batch: Stretches, next_inputs: Any, ahead: np.ndarray) -> np.ndarray:
        ahead[NOVELTY] = self._novelty(next_inputs, ahead[NOVELTY])
        rewards = np.stack([batch.rewards / (self._reward_unit or 1), 0 * batch.rewards])
        discounts = np.reshape([self.gamma, _NOVELTY_DISCOUNT], (2, 1, 1))
        return traced_returns(batch, rewards, discounts, ahead)

    def _store_transition(self, buffer: Any, *arguments: Any) -> None:
        """Store a step, count it, and keep the units up to date."""
        super()._store_transition(buffer, *arguments)
        self._n_stored += 1
        rewards = buffer._normalize_reward(buffer.rewards[buffer.pos - 1], self._vec_normalize_env)
        self._cover(float(np.abs(rewards).max()))
        self._count(1)
        scalers = self.policy.scalers
        if self._n_stored % _STEPS_A_LOOK == 0:
            for inputs, _ in self._latest(min(_STEPS_A_LOOK, buffer.size())):
                scalers.see(inputs)
        # New units need new grids, which only a buffer that has lost nothing can fill.
        has_doubled = self._n_stored >= _STEPS_A_LOOK and self._n_stored.bit_count() == 1
        if has_doubled and self._n_stored == buffer.size():
            sample, _ = next(self._latest(self._n_stored))
            pseudo_counts.start_over(self._counts, scalers.rows(sample), scalers.units())
            self._count(self._n_stored)

    def _count(self, n_rows: int) -> None:
        for inputs, actions in self._latest(n_rows):
            pseudo_counts.add(self._counts, self.policy.scalers.rows(inputs), actions)

    def _cover(self, reward: float) -> None:
        """Make the largest reward the unit, and convert the values that have been learned."""
        if reward > self._reward_unit:
            for network in (self.q_net, self.q_net_target, self.policy.q_net_mean):
                for parameter in network[1].layers[-1]:
                    parameter.data[VALUE] *= self._reward_unit / reward or 1
            self._reward_unit = reward

    def _latest(self, n_rows: int) -> Iterator[tuple[Any, np.ndarray]]:
        """Yield the buffer's last inputs and actions, in chunks that are each an even sample."""
        buffer, env = self.replay_buffer, self._vec_normalize_env
        n_chunks = math.ceil(n_rows * self.n_envs / _CHUNK)
        for first in range(n_chunks):
            envs, ages = divmod(np.arange(first, n_rows * self.n_envs, n_chunks), n_rows)
            at = (buffer.pos - 1 - ages) % buffer.buffer_size, envs
            inputs = self.policy.preprocess(buffer.read(buffer.observations, at, env))
            yield inputs, buffer.actions[at].ravel().astype(np.int64)

    def _setup_model(self) -> None:
        super()._setup_model()
        sizes = spaces.flatdim(self.observation_space), int(self.action_space.n)
        self._counts = pseudo_counts.new_counts(*sizes, self._rng)
        self.pseudo_counts = torch.nn.Module()  # shares their memory, for SB3 to save and load
        for name, array in self._counts._asdict().items():
            self.pseudo_counts.register_buffer(name, torch.from_numpy(array))

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        state_dicts, variables = super()._get_torch_save_params()
        return [*state_dicts, "pseudo_counts"], variables

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_counts"]
