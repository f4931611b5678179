"""The base class of every agent."""

import collections
import contextlib
from collections.abc import Mapping
from typing import Any, Self

import gymnasium as gym
import numpy as np

from ots_agents.engine.counts import STEPS
from ots_agents.engine.learner import ENV_SEEDS, Problem
from ots_agents.shell import archive, saving
from ots_agents.shell.drivers import EnvDriver, VecEnvDriver, new_driver, train
from ots_agents.shell.problem import as_env, declared_structure, describe_problem
from ots_agents.shell.spaces import Codec
from ots_agents.shell.stepper import Stepper
from ots_gym import checks

POLICIES = ("MlpPolicy", "MultiInputPolicy", "TabularPolicy")
_ENDLESS = 2**61


class Agent(Stepper):
    """A tabular learner with the interface of a Stable-Baselines3 algorithm.

    Parameters
    ----------
    policy : "MlpPolicy", "MultiInputPolicy" or "TabularPolicy"
        All mean the table.
    env : a Gymnasium env, an id, an SB3 VecEnv, or None
        None needs `observation_space`, `action_space` and, but for a bandit agent, `horizon`.
    seed : int
        Fixes the run, the env's noise included.
    horizon : int
        The most steps in an episode; `learn` resets the env there. By default the env's own.
    stationary : bool
        Whether to pool counts over steps. By default as the env declares, or else for as long
        as the data do not contradict it.
    reward_range : (low, high)
        If given, a reward outside it is an error. By default it widens to what is seen.
    clocked : bool
        Whether observations are `step * S + state`, as they are in the `OTS/` envs.
    verbose, tensorboard_log, stats_window_size
        As in SB3. `device` is ignored, and `policy_kwargs` must be empty.
    **settings
        The algorithm's hyperparameters, and `n_episodes` for rules that need the run's length.
    """

    _mdp_counterpart = "OTSMDP"

    def __init__(
        self,
        policy: str = "TabularPolicy",
        env: Any = None,
        *,
        seed: int | None = None,
        verbose: int = 0,
        horizon: int | None = None,
        stationary: bool | None = None,
        reward_range: tuple[float, float] | None = None,
        observation_space: gym.Space | None = None,
        action_space: gym.Space | None = None,
        clocked: bool | None = None,
        tensorboard_log: str | None = None,
        stats_window_size: int = 100,
        device: Any = None,
        policy_kwargs: Mapping[str, Any] | None = None,
        _problem: Problem | None = None,  # from a saved agent
        **settings: Any,
    ) -> None:
        self.policy = checks.option("policy", policy, POLICIES)
        if policy_kwargs:
            raise ValueError(f"a table takes no policy_kwargs, got {policy_kwargs!r}")
        env = as_env(env)
        self._set_spaces(env, observation_space, action_space)
        known = horizon, stationary, reward_range, clocked, self._bandit_only
        problem = _problem or describe_problem(env, self._observations, self._actions, *known)
        super().__init__(problem, seed, settings)
        self.verbose, self.tensorboard_log = verbose, tensorboard_log
        self.ep_info_buffer: collections.deque[Any] = collections.deque(maxlen=stats_window_size)
        self._steps_before = 0  # lifetime steps that `num_timesteps` leaves out
        self._driver: EnvDriver | None = None
        self._logger: Any = None
        self._own_logger: Any = None
        self._watcher: Any = None
        if env is not None:
            self.set_env(env)

    def learn(
        self,
        total_timesteps: float,
        callback: Any = None,
        log_interval: int | None = 1,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Take `total_timesteps` steps in the env and learn from them.

        `reset_num_timesteps=False` goes on from the last call, in mid-episode if need be. True
        resets the env and the counter, and keeps what was learned. The log is written after every
        `log_interval` rollouts of 2,048 steps, and at the end.
        """
        n_steps = checks.whole_number("total_timesteps", total_timesteps, least=0)
        driver = self._env_driver()
        if reset_num_timesteps:
            self.num_timesteps, driver.observations = 0, None
            self.ep_info_buffer.clear()
        with contextlib.ExitStack() as stack:
            watcher = bar = None
            if callback is not None or self.verbose or self.tensorboard_log or self._own_logger:
                from ots_agents.shell.watcher import Watcher, new_logger

                tb_log_name = tb_log_name or type(self).__name__
                self._logger = self._own_logger or new_logger(
                    self.verbose, self.tensorboard_log, tb_log_name, reset_num_timesteps
                )
                arguments = {
                    "total_timesteps": self.num_timesteps + n_steps,
                    "callback": callback,
                    "log_interval": log_interval,
                    "tb_log_name": tb_log_name,
                    "reset_num_timesteps": reset_num_timesteps,
                    "progress_bar": progress_bar,
                }
                watcher = stack.enter_context(Watcher(self, driver, arguments))
            if progress_bar:
                from tqdm import tqdm

                bar = stack.enter_context(tqdm(total=n_steps, unit="step", unit_scale=True))
            train(self, driver, min(n_steps, _ENDLESS), _ENDLESS, watcher, bar)
        return self

    def learn_episodes(self, n_episodes: float) -> Self:
        """Go on learning, without logs or callbacks, until `n_episodes` more have ended."""
        n_episodes = checks.whole_number("n_episodes", n_episodes, least=0)
        train(self, self._env_driver(), _ENDLESS, min(n_episodes, _ENDLESS), None, None)
        return self

    @property
    def num_timesteps(self) -> int:
        """Steps learned from since the counter was last reset."""
        return self.stats.totals.item(STEPS) - self._steps_before

    @num_timesteps.setter
    def num_timesteps(self, value: int) -> None:
        self._steps_before = self.stats.totals.item(STEPS) - value

    @property
    def horizon(self) -> int:
        """The most steps in an episode."""
        return self._problem.horizon

    @property
    def stationary(self) -> bool:
        """Whether counts are pooled over steps at present."""
        return self.stats.pooled

    @property
    def env(self) -> Any:
        """The env as it was given, or None."""
        return self._driver and self._driver.env

    @property
    def n_envs(self) -> int:
        """The number of sub-envs."""
        return self._driver.n_envs if self._driver else 1

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Train on `env` from now on. With `force_reset=False` it must stand where the last did."""
        if (env := as_env(env)) is None:
            raise ValueError("set_env needs an env, got None")
        for name in ("observation_space", "action_space"):
            if (theirs := getattr(env, name)) != (ours := getattr(self, name)):
                raise ValueError(f"the env's {name} is {theirs}, but the agent's is {ours}")
        structure = declared_structure(env)
        if self._problem.clocked and structure and structure.n_states != self._problem.n_states:
            raise ValueError(
                f"the env has {structure.n_states} states, the agent {self._problem.n_states}"
            )
        driver = new_driver(env, self._env_seed())
        cursors = self._cursors[: driver.n_envs]
        if force_reset or len(cursors) < driver.n_envs or any(c.state < 0 for c in cursors):
            self._abandon_episodes()
        else:
            stride = self.stats.n_states if self._problem.clocked else 0
            driver.observations = [cursor.step * stride + cursor.state for cursor in cursors]
            driver.seed = None
            driver.mark()
        self._driver = driver

    def get_env(self) -> Any:
        """Return the env as an SB3 VecEnv, or None."""
        if self._driver is None:
            return None
        from ots_agents.shell.watcher import vec_env_of

        return vec_env_of(self._driver)

    def get_vec_normalize_env(self) -> Any:
        """Return the env's VecNormalize wrapper, or None."""
        return self._driver.normalizer if isinstance(self._driver, VecEnvDriver) else None

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed the agent anew, and the env at its next reset."""
        self._seed_lanes(seed)
        if self._driver is not None:
            self._driver.seed, self._driver.observations = self.seed, None

    @property
    def logger(self) -> Any:
        """The SB3 logger."""
        if self._logger is None:
            from ots_agents.shell.watcher import new_logger

            self._logger = new_logger(self.verbose)
        return self._logger

    def set_logger(self, logger: Any) -> None:
        """Write to this SB3 logger, whatever `verbose` and `tensorboard_log` say."""
        self._logger = self._own_logger = logger

    def dump_logs(self) -> None:
        """Write the log now."""
        if self._watcher is not None:
            self._watcher.record_progress()
        self.logger.dump(self.num_timesteps)

    def save(self, path: Any, exclude: Any = None, include: Any = None) -> None:
        """Write the agent to a path or a binary file. A path with no suffix gets `.zip`."""
        archive.write(path, *saving.export(self))

    @classmethod
    def load(
        cls,
        path: Any,
        env: Any = None,
        device: Any = None,
        custom_objects: Any = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **overrides: Any,
    ) -> Self:
        """Read an agent that `save` wrote. `overrides` replace its seed, logging or settings."""
        agent = saving.restore(cls, *archive.read(path), overrides)
        if env is not None:
            agent.set_env(env, force_reset)
        return agent

    def get_parameters(self) -> dict[str, np.ndarray]:
        """Return a copy of what the agent has learned."""
        return {name: array.copy() for name, array in saving.learned_arrays(self).items()}

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: Any = None
    ) -> None:
        """Take over what another agent has learned, from `get_parameters` or from its file."""
        given = load_path_or_dict
        saving.set_learned(
            self, dict(given) if isinstance(given, Mapping) else archive.read(given)[1]
        )

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_logger": None, "_own_logger": None, "_watcher": None}
        state.pop("_program", None)
        if isinstance(self._driver, VecEnvDriver):  # it may hold processes
            state["_driver"] = None
        return state

    def _set_spaces(self, env: Any, observation_space: Any, action_space: Any) -> None:
        if env is not None:
            observation_space, action_space = env.observation_space, env.action_space
        elif observation_space is None and self._bandit_only:
            observation_space = gym.spaces.Discrete(1)
        if observation_space is None or action_space is None:
            raise ValueError("without an env, pass observation_space= and action_space=")
        self.observation_space, self.action_space = observation_space, action_space
        self._observations = Codec(observation_space, "observation")
        self._actions = Codec(action_space, "action")
        if self._bandit_only and self._observations.size > 1:
            raise ValueError(
                f"{type(self).__name__} is a bandit agent, but the env has several states: "
                f"use an MDP agent, such as {self._mdp_counterpart}"
            )

    def _env_driver(self) -> EnvDriver:
        if self._driver is None:
            raise ValueError("the agent has no env: pass env=, or call set_env")
        return self._driver

    def _env_seed(self) -> int | None:
        """Return the user's seed at first, and a new one that follows from it for a later env."""
        n_steps = self.stats.totals.item(STEPS)
        if self.seed is None or n_steps == 0:
            return self.seed
        return int(self._stream(ENV_SEEDS, n_steps).generate_state(1)[0] // 2)
