"""The loops that run a learner in an env: step by step on an env or a VecEnv, or fused."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
lazy from stable_baselines3.common.vec_env import unwrap_vec_normalize

from ots_agents.api.envs import is_vec_env
from ots_agents.api.learner import Learner
from ots_agents.api.masks import MaskSource, checked_masks
from ots_agents.api.spaces import Codecs
from ots_agents.api.turns import Turns
from ots_gym import ContextualEnv, TabularEnv
lazy from ots_agents.api.vec_envs import monitored, with_time_limit

_CHUNK_SECONDS = 0.03  # how long Ctrl-C, the progress bar and other threads may have to wait
_SEVERAL_STEPS = (
    "the env's episodes last several steps, but a contextual agent does not look ahead: use "
    "OTSDQN, or pass horizon=1 if an action has no effect on later steps"
)


class EnvDriver:
    """Drives one Gymnasium env.

    Attributes
    ----------
    given, env
        The user's env, and the same with its episodes cut at the agent's horizon.
    observations : list or None
        What each sub-env shows, encoded; None until the next reset.
    seed : int or None
        For the next reset.
    """

    n_envs = 1
    never_ends = False
    single_rounds = False  # whether an episode of several steps is an error
    normalizer: Any = None

    def __init__(self, env: Any, codecs: Codecs, seed: int | None, cut: int | None) -> None:
        self.given, self.codecs, self.seed = env, codecs, seed
        self.env = env if cut is None else self._with_time_limit(env, cut)
        self.observations: list[Any] | None = None
        self.masks: list[Any] | None = None  # of each sub-env, unchecked; None until asked for
        self._mask_source = MaskSource(self.env)
        self._vec_env: Any = None
        self._bare_vec_env: Any = None  # without its wrappers
        self._shows_its_state = isinstance(env, TabularEnv | ContextualEnv) and (
            isinstance(env, TabularEnv) == isinstance(env.observation_space, gym.spaces.Discrete)
        )
        self._last_step: tuple[Any, ...] = ()
        self._reset_marker: Any = None
        self._chunk = 1

    @property
    def vec_env(self) -> Any:
        """The env as SB3 sees it."""
        if self._vec_env is None:
            self._vec_env = self._bare_vec_env = monitored(
                self.env, always=self.env is not self.given
            )
            self.mark()
        return self._vec_env

    def monitored_env(self) -> Any:
        """Return what to step so that episodes are logged."""
        monitor = self.vec_env.envs[0]
        if monitor is not self.env:  # our own Monitor may be joining in mid-episode
            monitor.needs_reset = False
        return monitor

    def stand_at(self, places: list[tuple[int, Any]]) -> None:
        """Go on without a reset from these steps and observations."""
        steps, observations = zip(*places, strict=True)
        self.observations, self.seed = list(observations), None
        if self.env is not self.given:
            self._set_elapsed(steps)
        self.mark()

    def resume(self, learner: Learner, env: Any) -> None:
        """Go on from where the last call stopped if that is possible, and otherwise reset."""
        if self.observations is None or self.was_disturbed():
            learner.restart(self.n_envs)
            self.observations = self._reset(env)
            self.seed = None
            self.mark()

    def mark(self) -> None:
        """Note the env's state for `was_disturbed`. A VecEnv makes new infos at each reset."""
        if self._vec_env is not None:
            self._reset_marker = self._bare_vec_env.reset_infos[0]

    def was_disturbed(self) -> bool:
        """Return whether someone else has used the env since `mark`."""
        if self._shows_its_state and self.observations:
            now, [expected] = self.given.observation, self.observations
            if now != expected if type(expected) is int else not np.array_equal(now, expected):
                return True
        vec_env = self._bare_vec_env
        return vec_env is not None and vec_env.reset_infos[0] is not self._reset_marker

    def step(self, learner: Learner, env: Any) -> None:
        """Take one step in `env`, which is the driver's own or a Monitor around it."""
        shown, encode = self.observations, self.codecs.observations.encode_one
        assert shown is not None
        mask = self.masks[0] if self.masks else self._mask_source.of_one({})
        if mask is not None:
            mask = checked_masks(self.codecs.actions.space, mask, shown)[0]
        action = learner.act(0, shown[0], mask)
        reached, reward, terminated, truncated, info = env.step(
            self.codecs.actions.decode_one(action)
        )
        reward, terminated, truncated = float(reward), bool(terminated), bool(truncated)
        if self.single_rounds and not (terminated or truncated):
            raise ValueError(_SEVERAL_STEPS)
        encoded = encode(reached)
        learner.observe(0, shown[0], action, reward, encoded, terminated, truncated)
        self._last_step = action, reward, terminated, truncated, reached, info
        if terminated or truncated:
            first, info = env.reset()
            encoded = encode(first)
        shown[0], self.masks = encoded, [self._mask_source.of_one(info)]

    def step_locals(self) -> dict[str, Any]:
        """Return the last step as an SB3 callback expects it."""
        action, reward, terminated, truncated, reached, info = self._last_step
        info = {**info, "TimeLimit.truncated": truncated and not terminated}
        if done := terminated or truncated:
            info["terminal_observation"] = reached
        return {
            "actions": self.codecs.actions.decode_all([action]),
            "new_obs": self.codecs.observations.decode_all(self.observations),
            "rewards": np.array([reward], np.float32),
            "dones": np.array([done]),
            "infos": [info],
        }

    def run_fused(self, learner: Learner, n_steps: int, last_episode: int) -> None:
        """Run one chunk of the fused loop, and size the next by this one's speed."""
        first, start = learner.n_steps, time.perf_counter()
        learner.run_fused(self.env, min(n_steps, self._chunk), last_episode)
        rate = (learner.n_steps - first) / (time.perf_counter() - start + 1e-9)
        self._chunk = int(min(8 * self._chunk, 1 + rate * _CHUNK_SECONDS))
        self.observations, self.masks = [self.env.observation], None

    def _with_time_limit(self, env: Any, n_steps: int) -> Any:
        return gym.wrappers.TimeLimit(env, n_steps)

    def _set_elapsed(self, steps: tuple[int, ...]) -> None:
        self.env.set_wrapper_attr("_elapsed_steps", steps[0])

    def _reset(self, env: Any) -> list[Any]:
        observation, info = env.reset(seed=self.seed)
        self.masks = [self._mask_source.of_one(info)]
        return [self.codecs.observations.encode_one(observation)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_vec_env": None, "_bare_vec_env": None, "_last_step": ()}


class VecEnvDriver(EnvDriver):
    """Drives an SB3 VecEnv. Each sub-env has a lane of its own; all teach one learner."""

    def __init__(self, env: Any, codecs: Codecs, seed: int | None, cut: int | None) -> None:
        super().__init__(env, codecs, seed, cut)
        self._vec_env, self._bare_vec_env, self.n_envs = self.env, env.unwrapped, env.num_envs
        self.normalizer = unwrap_vec_normalize(self.env)

    def monitored_env(self) -> Any:
        return self.env

    def step(self, learner: Learner, env: Any) -> None:
        shown, (observations, actions) = self.observations, self.codecs
        assert shown is not None
        masks = [
            mask if mask is None else checked_masks(actions.space, mask, [shown[i]])[0]
            for i, mask in enumerate(self.masks or self._mask_source.of_all([{}] * self.n_envs))
        ]
        numbers = list(map(learner.act, range(self.n_envs), shown, masks, strict=True))
        batch = actions.decode_all(numbers)
        per_env = isinstance(batch, tuple | dict)  # a VecEnv indexes its actions by sub-env
        new_obs, rewards, dones, infos = env.step(
            list(map(actions.decode_one, numbers)) if per_env else batch
        )
        if self.single_rounds and not dones.all():
            raise ValueError(_SEVERAL_STEPS)
        paid = (self.normalizer.get_original_reward() if self.normalizer else rewards).tolist()
        self.observations = following = observations.encode_all(new_obs)
        for i, (done, info) in enumerate(zip(dones.tolist(), infos, strict=True)):
            reached = (
                observations.encode_one(info["terminal_observation"]) if done else following[i]
            )
            cut = done and bool(info.get("TimeLimit.truncated"))
            learner.observe(i, shown[i], numbers[i], paid[i], reached, done and not cut, cut)
        self._last_step = batch, new_obs, rewards, dones, infos
        firsts = self._bare_vec_env.reset_infos
        latest = [firsts[i] if done else infos[i] for i, done in enumerate(dones.tolist())]
        self.masks = self._mask_source.of_all(latest)

    def step_locals(self) -> dict[str, Any]:
        names = "actions", "new_obs", "rewards", "dones", "infos"
        return dict(zip(names, self._last_step, strict=True))

    def _with_time_limit(self, env: Any, n_steps: int) -> Any:
        return with_time_limit(env, n_steps)

    def _set_elapsed(self, steps: tuple[int, ...]) -> None:
        self.env.elapsed_steps[:] = steps

    def _reset(self, env: Any) -> list[Any]:
        if self.seed is not None:
            env.seed(self.seed)
        observations = self.codecs.observations.encode_all(env.reset())
        self.masks = self._mask_source.of_all(env.unwrapped.reset_infos)
        return observations


def new_driver(env: Any, codecs: Codecs, seed: int | None, cut: int | None) -> EnvDriver:
    """Return the driver for an env or a VecEnv. It ends each episode after `cut` steps."""
    return (VecEnvDriver if is_vec_env(env) else EnvDriver)(env, codecs, seed, cut)


def train(
    learner: Learner,
    driver: EnvDriver,
    turns: Turns,
    n_steps: int,
    n_episodes: int,
    watcher: Any = None,
    bar: Any = None,
) -> None:
    """Learn until either budget is spent. `watcher` is told of every step, `bar` now and then."""
    last_step, last_episode = learner.n_steps + n_steps, learner.n_episodes + n_episodes
    env = driver.env if watcher is None else driver.monitored_env()
    fused = watcher is None and learner.can_fuse(env)
    try:
        with turns:
            driver.resume(learner, env)
        while (steps := learner.n_steps) < last_step and learner.n_episodes < last_episode:
            turns.give_way()
            with turns.touching:
                if fused:
                    driver.run_fused(learner, last_step - steps, last_episode)
                else:
                    driver.step(learner, env)
            if bar is not None:
                bar.update(learner.n_steps - steps)
            if watcher is None:
                continue
            go_on = watcher.on_step()
            if driver.observations is None:  # a callback has used the env
                with turns:
                    driver.resume(learner, env)
            if not go_on:
                break
    except BaseException:
        driver.observations = None  # the env may be a step ahead of the learner
        raise
    finally:
        if watcher is None:
            driver.mark()
