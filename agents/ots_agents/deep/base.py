"""What the agents with networks share: SB3's DQN, with a draw for each episode, and masks."""

import math
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.dqn import policies

from ots_agents.api.capabilities import Capabilities
from ots_agents.api.masks import MaskSource, checked_masks
from ots_agents.deep import networks
from ots_agents.deep.replay import DictStretchBuffer, StretchBuffer, Stretches
from ots_gym import checks

_UPDATES_A_SAMPLE, _WINDOW = 8, 0.05  # the greedy policy averages about this share of the run
_NAMES = {
    policies.MlpPolicy: "MlpPolicy",
    policies.CnnPolicy: "CnnPolicy",
    policies.MultiInputPolicy: "MultiInputPolicy",
}


class EnsembleDQN(DQN):
    """A DQN with several members. Each sub-env keeps one draw for a whole episode.

    A subclass says what is drawn, how a draw rates actions, and what the members learn.
    """

    policy: Any
    q_net: Any
    q_net_target: Any
    action_space: Any
    replay_buffer: Any
    capabilities: ClassVar[Capabilities] = Capabilities("any", endless=True)
    policy_aliases: ClassVar[dict[str, Any]] = {
        "MlpPolicy": networks.EnsemblePolicy,
        "CnnPolicy": networks.CnnPolicy,
        "MultiInputPolicy": networks.MultiInputPolicy,
    }

    def __init__(self, policy: Any, env: Any, learning_rate: Any, **options: Any) -> None:
        for name in ("replay_buffer_class", "optimize_memory_usage"):
            if options.get(name):
                raise ValueError(f"{type(self).__name__} reads its own buffer: leave out {name}")
        policy = _NAMES.get(policy, policy)
        if not isinstance(policy, str) and not issubclass(policy, networks.EnsemblePolicy):
            raise ValueError(
                f"policy must be one of {', '.join(self.policy_aliases)}: pass a feature extractor "
                "of your own in policy_kwargs"
            )
        defaults: dict[str, Any] = {
            "exploration_initial_eps": 0.0,
            "exploration_final_eps": 0.0,
            "max_grad_norm": math.inf,
        }
        super().__init__(policy, env, learning_rate, **defaults | options)

    # What a subclass supplies

    def _design(self) -> dict[str, Any]:
        """Return the arguments of `EnsemblePolicy`."""
        raise NotImplementedError

    def _draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Draw for `size` episodes."""
        raise NotImplementedError

    def _rate(self, inputs: Any, draws: np.ndarray) -> np.ndarray:
        """Return [batch, action] for preprocessed observations, each with its draw."""
        raise NotImplementedError

    def _ages(self, size: int) -> np.ndarray:
        """Choose how many steps ago each stretch of a batch ended."""
        return self._rng.integers(self.replay_buffer.size(), size=size)

    def _targets(self, batch: Stretches, next_inputs: Any, ahead: np.ndarray) -> np.ndarray:
        """Return [member, step, stretch], given the target networks' outputs at the next states."""
        raise NotImplementedError

    # SB3's interface

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """Return `(action, state)` for an observation or a batch.

        `deterministic=True` is greedy on the mean value. False explores: pass `state` back in to
        keep one draw until `episode_start`. `action_masks` is true for the allowed actions.
        """
        self.policy.set_training_mode(False)
        batch, is_batch = self.policy.obs_to_tensor(observation)
        with torch.no_grad():
            ratings = self.policy.mean_values(batch).cpu().numpy()
            if not deterministic:
                draws = self._draw(self._predicting_rng, len(ratings))
                if state is not None:
                    draws = np.where(
                        False if episode_start is None else episode_start, draws, *state
                    )
                ratings, state = self._rate(self.policy.preprocess(batch), draws), (draws,)
        if not np.isfinite(ratings).all():
            raise ValueError("the action values are not finite: is the observation?")
        if action_masks is not None:
            rows = [f"number {row}" for row in range(len(ratings))]
            ratings = np.where(
                checked_masks(self.action_space, action_masks, rows), ratings, -np.inf
            )
        actions = ratings.argmax(1)
        return actions if is_batch else actions.squeeze(0), state

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        policy, size, losses = self.policy, -(-batch_size // self.n_steps), []
        policy.set_training_mode(True)
        self._update_learning_rate(policy.optimizer)
        for _ in range(gradient_steps):
            ends = self._ages(size), self._rng.integers(self.n_envs, size=size)
            batch = self.replay_buffer.stretches(*ends, self.n_steps, self._vec_normalize_env)
            loss = self._loss(batch)
            policy.optimizer.zero_grad()
            loss.backward()
            if self.max_grad_norm < math.inf:
                torch.nn.utils.clip_grad_norm_(self.q_net.parameters(), self.max_grad_norm)
            policy.optimizer.step()
            losses.append(loss.item())
            self._n_updates += 1
            if self._n_updates % _UPDATES_A_SAMPLE == 0:
                policy.average_in(min(1, _UPDATES_A_SAMPLE / (_WINDOW * self._n_updates)))
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", sum(losses) / len(losses))

    def _loss(self, batch: Stretches) -> torch.Tensor:
        with torch.no_grad():
            next_inputs = self.policy.preprocess(batch.next_observations)
            ahead = self.policy.outputs(self.q_net_target, next_inputs).cpu().numpy()
            targets = self._targets(batch, next_inputs, ahead.reshape(-1, *batch.next_masks.shape))
        outputs = self.policy.outputs(self.q_net, self.policy.preprocess(batch.observations))
        played = torch.as_tensor(batch.actions.reshape(1, -1, 1), device=self.device)
        errors = outputs.take_along_dim(played, 2).flatten() - outputs.new_tensor(targets.ravel())
        return errors.nan_to_num().square().mean()  # a target that is not known teaches nothing

    def _setup_model(self) -> None:
        is_dict = isinstance(self.observation_space, spaces.Dict)
        self.replay_buffer_class = DictStretchBuffer if is_dict else StretchBuffer
        length, given = checks.whole_number("n_steps", self.n_steps), self.policy_kwargs
        # SB3 would warn that only its own buffer can read several steps.
        self.n_steps, self.policy_kwargs = 1, self._design() | given
        super()._setup_model()
        self.n_steps, self.policy_kwargs = length, given

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        if seed is not None or not hasattr(self, "_rng"):
            self._rng, self._predicting_rng = np.random.default_rng(seed).spawn(2)

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        reset_num_timesteps: bool = True,
        *arguments: Any,
    ) -> Any:
        resets = reset_num_timesteps or self._last_obs is None
        result = super()._setup_learn(total_timesteps, callback, reset_num_timesteps, *arguments)
        self._mask_source = MaskSource(self.env)
        if resets:
            self.replay_buffer.cut()
            self._draws = self._draw(self._rng, self.n_envs)
            self._masks = self._read_masks(self.env.unwrapped.reset_infos)  # type: ignore[union-attr]
        return result

    def _sample_action(self, learning_starts: int, *_: Any) -> tuple[np.ndarray, np.ndarray]:
        ratings = self._rng.random(self._masks.shape)
        if self.num_timesteps >= learning_starts:
            with torch.inference_mode():
                inputs = self.policy.preprocess(obs_as_tensor(self._last_obs, self.device))  # type: ignore[arg-type]
                at_random = self._rng.random((self.n_envs, 1)) < self.exploration_rate
                ratings = np.where(at_random, ratings, self._rate(inputs, self._draws))
        actions = np.where(self._masks, ratings, -np.inf).argmax(1)
        return actions, actions

    def _store_transition(
        self, buffer: Any, actions: Any, new_obs: Any, rewards: Any, dones: Any, infos: Any
    ) -> None:
        for part in (rewards, *(new_obs.values() if isinstance(new_obs, dict) else [new_obs])):
            if not np.isfinite(part).all():
                raise ValueError(f"the env gave a reward or observation that is not finite: {part}")
        firsts = self.env.unwrapped.reset_infos  # type: ignore[union-attr]
        latest = [firsts[i] if done else infos[i] for i, done in enumerate(dones)]
        self._masks, source = self._read_masks(latest), self._mask_source
        buffer.next_forbidden[buffer.pos] = ~self._masks
        for i in np.flatnonzero(dones):
            # The env has been reset, so only `info` can still say what its last state allowed.
            last = infos[i].get("action_mask") if source.by_info else None
            buffer.next_forbidden[buffer.pos, i] = (
                source.by_method if last is None else np.logical_not(last)
            )
            self._draws[i] = self._draw(self._rng, 1)[0]
        super()._store_transition(buffer, actions, new_obs, rewards, dones, infos)

    def _read_masks(self, infos: list[Any]) -> np.ndarray:
        masks = np.ones((self.n_envs, self.action_space.n), bool)
        for i, mask in enumerate(self._mask_source.of_all(infos)):
            if mask is not None:
                masks[i] = checked_masks(self.action_space, mask, [f"of sub-env {i}"])[0]
        return masks

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_mask_source", "replay_buffer_class"]
