"""The base class of agents: Stable-Baselines3's interface around a learner."""

import collections
import contextlib
import copy
import dataclasses
import inspect
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
lazy from tqdm import tqdm

from ots_agents.api import archive, loading, saving
from ots_agents.api.archive import HEADER, blaming
from ots_agents.api.capabilities import Capabilities
from ots_agents.api.contexts import IsBatch
from ots_agents.api.drivers import EnvDriver, VecEnvDriver, new_driver, train
from ots_agents.api.envs import Declared, as_env, declared_by
from ots_agents.api.learner import Learner
from ots_agents.api.masks import checked_masks
from ots_agents.api.problem import Given, Problem, describe
from ots_agents.api.seeds import Seeds
from ots_agents.api.settings import annotations, checked_settings, defaults
from ots_agents.api.spaces import Codecs
from ots_agents.api.turns import Turns
from ots_agents.extras import needing
from ots_gym import checks
from ots_gym.objective import Objective
lazy from ots_agents.api.watcher import Watcher, new_logger

POLICIES = ("MlpPolicy", "MultiInputPolicy", "TabularPolicy")
_ENDLESS = 2**61
_FOR_USERS = {"expected_rewards", "released", "sample_indices"}  # methods that are no hooks
_SCALARS = float, int, np.number, np.bool_


class AgentType(type):
    """Makes `help` and `inspect.signature` show an agent's settings, and leave out its hooks."""

    @property
    def __signature__(cls) -> inspect.Signature:
        _, *parameters = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
        named = {each.name: each.replace(annotation=each.empty) for each in parameters}
        if cls.__init__ is Agent.__init__:  # type: ignore[misc]
            del named["_saved"], named["settings"]
            policy, env, *options = named.values()
            keyword = inspect.Parameter.KEYWORD_ONLY
            settings = defaults(cls) | {"gamma": defaults(cls).get("gamma")}
            own = [inspect.Parameter(k, keyword, default=v) for k, v in settings.items()]
            return inspect.Signature([policy, env, *own, *options])
        return inspect.Signature(list(named.values()))

    def __setattr__(cls, name: str, value: Any) -> None:
        # A worker process would import the class anew, and run with the old default.
        if cls.__module__.startswith("ots_agents.") and name in defaults(cls):
            raise AttributeError(f"{name} is fixed: pass it to the constructor, or subclass")
        super().__setattr__(name, value)

    def __dir__(cls) -> list[str]:
        """Leave out the methods that the library's algorithms add: they are hooks."""
        ours = (each for each in cls.__mro__ if each.__module__.startswith("ots_agents."))
        added = {name: value for each in ours for name, value in vars(each).items()}
        hooks = {name for name, value in added.items() if inspect.isfunction(value)}
        shells = (each for each in cls.__mro__ if each.__module__.startswith("ots_agents.api."))
        return list(set(super().__dir__()) - hooks.difference(_FOR_USERS, *map(vars, shells)))


class Agent(metaclass=AgentType):
    """An agent with the interface of a Stable-Baselines3 algorithm. Threads may share it.

    Parameters
    ----------
    policy : "MlpPolicy", "MultiInputPolicy" or "TabularPolicy"
        Accepted so that an SB3 script runs as it is. The three are the same: there is no network.
    env : a Gymnasium env, an id, an SB3 VecEnv, or None
        None needs `observation_space`, `action_space` and, but for a bandit agent, `horizon`.
    seed : int
        Fixes the run, the env's noise included.
    horizon : int
        The most steps in an episode; `learn` resets the env there. By default the env's own.
    gamma : float
        Below 1, the discount, as in SB3: the policy is the same at every step, and a time limit
        only cuts the data into pieces. By default 1, or 0.99 if the env has no time limit. With
        `horizon=math.inf`, a gamma of 1 means the average reward.
    stationary : bool
        Whether to pool counts over steps. By default as the env declares, or else for as long
        as the data do not contradict it.
    reward_range : (low, high)
        If given, a reward outside it is an error. By default it widens to what is seen.
    clocked : bool
        Whether observations are `step * S + state`, as they are in the `OTS/` envs.
    verbose, tensorboard_log, stats_window_size
        As in SB3.
    device, policy_kwargs
        For SB3 scripts. The agent runs on the CPU, and `policy_kwargs` must be empty.
    **settings
        The algorithm's hyperparameters, and `n_episodes` for rules that need the run's length.

    Examples
    --------
    >>> from ots_agents import OTSMDP
    >>> model = OTSMDP("MlpPolicy", "FrozenLake-v1", seed=0).learn(1000)
    >>> action, _ = model.predict(0, deterministic=True)
    """

    capabilities: ClassVar[Capabilities] = Capabilities()

    def __init_subclass__(cls, **capabilities: Any) -> None:
        type.__setattr__(cls, "capabilities", cls.capabilities._replace(**capabilities))

    def __init__(
        self,
        policy: str = "TabularPolicy",
        env: Any = None,
        *,
        seed: int | None = None,
        verbose: int = 0,
        horizon: float | None = None,
        stationary: bool | None = None,
        reward_range: tuple[float, float] | None = None,
        observation_space: gym.Space | None = None,
        action_space: gym.Space | None = None,
        clocked: bool | None = None,
        tensorboard_log: str | None = None,
        stats_window_size: int = 100,
        device: Any = None,
        policy_kwargs: Mapping[str, Any] | None = None,
        _saved: saving.Saved | None = None,
        **settings: Any,
    ) -> None:
        checks.option("policy", policy, POLICIES)
        if policy_kwargs:
            raise ValueError(f"there is no network to take policy_kwargs, got {policy_kwargs!r}")
        # An agent may have a setting of this name, as `Gittins` does.
        gamma = None if "gamma" in defaults(type(self)) else settings.pop("gamma", None)
        vars(self).update(checked_settings(type(self), settings, _saved and _saved.settings))
        env = as_env(env)
        self._set_spaces(env, observation_space, action_space)
        self._turns = Turns()
        self._seeds = _saved.seeds if _saved else Seeds.of(seed)
        given = Given(horizon, stationary, reward_range, clocked, gamma)
        self._given = _saved.given if _saved else given
        declared = declared_by(env)
        self._learner = self._new_learner(_saved.problem if _saved else self._describe(declared))
        self._steps_before = 0  # lifetime steps that `num_timesteps` leaves out
        self._driver = None if env is None else self._new_driver(env, declared)

        self.verbose, self.tensorboard_log = verbose, tensorboard_log
        window = checks.whole_number("stats_window_size", stats_window_size, least=0)
        self.ep_info_buffer: collections.deque[Any] = collections.deque(maxlen=window)
        self.ep_success_buffer: collections.deque[Any] = collections.deque(maxlen=window)
        self._logger: Any = None
        self._own_logger: Any = None
        self._watcher: Any = None

    # Learning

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
        n_steps = min(checks.whole_number("total_timesteps", total_timesteps, least=0), _ENDLESS)
        with self._turns.teaching:
            driver, watcher, bar = self._env_driver(), None, None
            if reset_num_timesteps:
                self.num_timesteps, driver.observations = 0, None
                self.ep_info_buffer.clear()
                self.ep_success_buffer.clear()
            logs = self.verbose or self.tensorboard_log or self._own_logger
            if callback is None and not logs and not progress_bar:
                train(self._learner, driver, self._turns, n_steps, _ENDLESS)
                return self
            with contextlib.ExitStack() as stack:
                if callback is not None or logs:
                    arguments = {
                        "total_timesteps": self.num_timesteps + n_steps,
                        "callback": callback,
                        "log_interval": log_interval,
                        "tb_log_name": tb_log_name or type(self).__name__,
                        "reset_num_timesteps": reset_num_timesteps,
                        "progress_bar": progress_bar,
                    }
                    watcher = stack.enter_context(self._watching(driver, arguments))
                if progress_bar:
                    bar = stack.enter_context(tqdm(total=n_steps, unit="step", unit_scale=True))
                train(self._learner, driver, self._turns, n_steps, _ENDLESS, watcher, bar)
        return self

    def learn_episodes(self, n_episodes: float) -> Self:
        """Go on learning, without logs or callbacks, until `n_episodes` more have ended."""
        n_episodes = min(checks.whole_number("n_episodes", n_episodes, least=0), _ENDLESS)
        with self._turns.teaching:
            if self._env_driver().never_ends:
                raise ValueError("the env never ends an episode: use learn(total_timesteps)")
            train(self._learner, self._env_driver(), self._turns, _ENDLESS, n_episodes)
        return self

    def act(self, observation: Any, action_masks: Any = None) -> Any:
        """Return the action to train with, in a loop that also calls `observe`.

        `action_masks` is true for the actions that are allowed. An MDP agent remembers a state's
        mask; a bandit agent's holds for this round only. A bandit agent takes a batch too.
        """
        (observations, actions), turns = self._codecs, self._turns
        try:
            shown = observations.encode_one(observation, self._is_bandit)
        except IsBatch:
            return self._act_on_batch(observation, action_masks)
        mask = None if action_masks is None else self._masks(action_masks, [shown])[0]
        with turns.teaching:
            turns.touching.acquire()  # at half the cost of `with`
            try:
                return actions.decode_one(self._learner.act(0, shown, mask, self._is_bandit))
            finally:
                turns.touching.release()

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: Any,
        next_observation: Any = None,
        terminated: Any = False,
        truncated: Any = False,
        action_masks: Any = None,
    ) -> None:
        """Learn from a transition, or from arrays of them in the order they happened.

        No earlier `act` is needed. A bandit needs no `next_observation`, and takes any order.
        `action_masks` are those that held at `observation`.
        """
        if next_observation is None:
            if self._learner.problem.horizon > 1:
                raise ValueError("next_observation is required when the horizon is over 1")
            next_observation = observation
        (observations, actions), turns = self._codecs, self._turns
        try:
            if action_masks is not None or not isinstance(reward, _SCALARS):
                raise IsBatch
            shown, played = observations.encode_one(observation), actions.encode_one(action)
            same = next_observation is observation
            reached = shown if same else observations.encode_one(next_observation)
        except IsBatch:
            shown = None
        if shown is None:
            columns = observation, action, reward, next_observation, terminated, truncated
            self._observe_log(*columns, masks=action_masks)
            return
        with turns.teaching:
            turns.touching.acquire()
            try:
                self._learner.observe(
                    0, shown, played, float(reward), reached, bool(terminated), bool(truncated)
                )
            finally:
                turns.touching.release()

    # Looking, which never changes what training does next

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, tuple[np.ndarray, ...] | None]:
        """Return `(action, state)` for an observation or a batch.

        `deterministic=True` follows the greedy policy, and False the exploring one. Where the
        observations do not show the step, pass `state` back in to have it counted.
        `action_masks` replace, for this call, the masks that the agent remembers.
        """
        encoded, shape = self._codecs.observations.encode_any(observation)
        masks = None if action_masks is None else self._masks(action_masks, encoded)
        with self._turns:
            predict = self._learner.predict
            actions, state = predict(encoded, state, episode_start, deterministic, masks)
        numbers = np.array(actions, np.int64) if shape else np.int64(actions[0])
        return self._codecs.actions.decode(numbers), state

    def action_probabilities(
        self,
        observation: Any,
        step: int = 0,
        n_samples: int | None = None,
        action_masks: Any = None,
    ) -> np.ndarray:
        """Estimate how likely the exploring policy is to play each action: [A], or [batch, A].

        It counts the choices of `n_samples` fresh draws: 20,000 on a bandit, otherwise 1,000.
        `step` is for observations that do not show it.
        """
        if n_samples is None:
            n_samples = 20_000 if self.horizon == 1 else 1_000
        n_samples = checks.whole_number("n_samples", n_samples)
        step = checks.whole_number("step", step, least=0)
        encoded, shape = self._codecs.observations.encode_any(observation)
        masks = self._mask_of_each(action_masks, encoded)
        with self._turns:
            cases = zip(encoded, masks, strict=True)
            choices = [self._learner.count_choices(x, step, n_samples, mask) for x, mask in cases]
        return np.reshape(choices, (*shape, self._codecs.actions.size)) / n_samples

    @property
    def policy(self) -> Self:
        """The agent itself, for code that calls `model.policy.predict`."""
        return self

    @property
    def device(self) -> Any:
        """Torch's CPU device."""
        with needing("sb3", "device"):
            import torch
        return torch.device("cpu")

    @property
    def seed(self) -> int | None:
        """The seed that was last given."""
        return self._seeds.seed

    @property
    def gamma(self) -> float:
        """The discount."""
        return self._learner.problem.gamma

    @property
    def horizon(self) -> Any:
        """The steps that the agent plans for: infinite for a discounted or an average reward."""
        return self._learner.problem.horizon

    @property
    def objective(self) -> Objective:
        """What the agent maximises."""
        return self._learner.problem.objective

    @property
    def num_timesteps(self) -> int:
        """Steps learned from since the counter was last reset."""
        return self._learner.n_steps - self._steps_before

    @num_timesteps.setter
    def num_timesteps(self, value: int) -> None:
        self._steps_before = self._learner.n_steps - value

    # The env

    @property
    def env(self) -> Any:
        """The env as it was given, or None."""
        return self._driver and self._driver.given

    @env.setter
    def env(self, env: Any) -> None:
        if env is None:
            del self.env
        else:
            self.set_env(env)

    @env.deleter
    def env(self) -> None:
        with self._turns.teaching:
            self._driver = None

    @property
    def n_envs(self) -> int:
        """The number of sub-envs."""
        return self._driver.n_envs if self._driver else 1

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Train on `env` from now on. With `force_reset=False` it must stand where the last did.

        The agent takes the env's horizon and structure, except where it was given its own.
        """
        if (env := as_env(env)) is None:
            raise ValueError("set_env needs an env, got None")
        self._check_spaces(env)
        declared = declared_by(env)
        with self._turns.teaching, self._turns:
            self._move_to(self._describe(declared, self._learner))
            self._driver = driver = self._new_driver(env, declared)
            if force_reset or (places := self._learner.places(driver.n_envs)) is None:
                self._learner.restart(1)
            else:
                driver.stand_at(places)

    def get_env(self) -> Any:
        """Return the env as an SB3 VecEnv whose episodes end by the horizon, or None."""
        return self._driver and self._driver.vec_env

    def get_vec_normalize_env(self) -> Any:
        """Return the env's VecNormalize wrapper, or None."""
        return self._driver and self._driver.normalizer

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed the agent anew, and the env at its next reset. As in SB3, None changes nothing."""
        if seed is None:
            return
        with self._turns.teaching, self._turns:
            self._seeds = Seeds.of(seed)
            self._learner.seed(self._seeds)
            if self._driver is not None:
                self._driver.seed, self._driver.observations = self.seed, None

    # Logs

    @property
    def logger(self) -> Any:
        """The SB3 logger."""
        if self._logger is None:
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

    # Files

    def save(
        self, path: Any, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        """Write the agent to a path or a binary file. A path with no suffix gets `.zip`.

        The file's contents are fixed, so `exclude` and `include` must agree with them.
        """
        with self._turns:
            saved = saving.Saved(
                type(self).__name__,
                {name: getattr(self, name) for name in defaults(type(self))},
                {
                    "verbose": int(self.verbose),
                    "tensorboard_log": self.tensorboard_log and str(self.tensorboard_log),
                    "stats_window_size": self.ep_info_buffer.maxlen,
                },
                self.observation_space,
                self.action_space,
                self._given,
                self._learner.problem,
                self._seeds,
                self.num_timesteps,
                self._learner.learned() | self._learner.progress(),
            )
            loading.check_contents(saved, exclude, include)
            saving.write(path, saved)

    @classmethod
    def load(
        cls,
        path: Any,
        env: Any = None,
        device: Any = None,
        custom_objects: Mapping[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **overrides: Any,
    ) -> Self:
        """Read an agent that `save` wrote.

        `overrides` and `custom_objects` replace its seed, logging or settings.
        """
        if print_system_info:
            print(loading.system_info())
        with blaming(path := archive.find(path)):
            saved = saving.read(path)
            if saved.agent != cls.__name__:
                raise ValueError(f"{HEADER} holds a {saved.agent} agent, not a {cls.__name__}")
            with blaming(f"{HEADER}: settings"):
                checked_settings(cls, {}, saved.settings)
        saved, arguments = loading.overridden(saved, overrides, custom_objects)
        seed = arguments.pop("seed", None)
        options = inspect.signature(cls).parameters.keys() | inspect.signature(Agent).parameters
        settings = arguments.keys() - (options - defaults(cls).keys())
        checked_settings(cls, {name: arguments[name] for name in settings}, saved.settings)
        with blaming(path):
            with blaming(HEADER):
                agent = cls(**arguments, _saved=saved)
            agent._learner.set_learned(saved.arrays)
            agent._learner.set_progress(saved.arrays)
        agent.num_timesteps = saved.num_timesteps
        agent._move_to(agent._constrain(agent._learner.problem))  # a new setting may ask for it
        agent.set_random_seed(seed)
        if env is not None:
            agent.set_env(env, force_reset)
        return agent

    def get_parameters(self) -> dict[str, np.ndarray]:
        """Return a copy of what the agent has learned."""
        with self._turns:
            return {name: array.copy() for name, array in self._learner.learned().items()}

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: Any = None
    ) -> None:
        """Take over what another agent has learned, from `get_parameters` or from its file.

        With `exact_match=False`, arrays that are left out stay as they are.
        """
        with self._turns.teaching, self._turns, contextlib.ExitStack() as stack:
            arrays, own, n_steps = load_path_or_dict, self._learner.learned(), self.num_timesteps
            if not isinstance(arrays, Mapping):
                stack.enter_context(blaming(path := archive.find(arrays)))
                arrays = saving.read(path).arrays
            loading.check_parameters(arrays, own, exact_match)
            self._learner.set_learned(arrays if exact_match else {**own, **arrays})
            self.num_timesteps = n_steps

    def __setattr__(self, name: str, value: Any) -> None:
        # Constants have already been worked out from the settings.
        if name in annotations(type(self)) and hasattr(type(self), name):
            raise AttributeError(f"{name} is fixed: pass it to the constructor, or to load")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        with self._turns:
            state = vars(self) | {"_logger": None, "_own_logger": None, "_watcher": None}
            if isinstance(self._driver, VecEnvDriver):  # it may hold processes
                state["_driver"] = None
            return copy.deepcopy(state)  # another thread may learn while this is being pickled

    # What a kind of agent supplies

    def _new_learner(self, problem: Problem) -> Learner:
        """Return a learner that knows nothing yet."""
        raise TypeError("Agent is only a base class: use an agent such as OTSMDP")

    def _constrain(self, problem: Problem) -> Problem:
        """Return the problem as this agent must treat it."""
        return problem

    def _act_on_batch(self, observations: Any, action_masks: Any) -> Any:
        raise ValueError("act takes one observation of an MDP: give a batch to predict")

    # Helpers

    def _set_spaces(self, env: Any, observation_space: Any, action_space: Any) -> None:
        sees = self.capabilities.observations
        self._is_bandit = sees in ("none", "features")
        if env is not None:
            observation_space = (
                env.observation_space if observation_space is None else observation_space
            )
            action_space = env.action_space if action_space is None else action_space
        elif observation_space is None and sees == "none":
            observation_space = gym.spaces.Discrete(1)
        if observation_space is None or action_space is None:
            raise ValueError("without an env, pass observation_space= and action_space=")
        self.observation_space, self.action_space = observation_space, action_space
        self._codecs = Codecs.of(observation_space, action_space, contexts=sees == "features")
        if env is not None:
            self._check_spaces(env)
        if sees == "none" and self._codecs.observations.size > 1:
            raise ValueError(
                f"{type(self).__name__} is a bandit agent, but the env has several states: "
                f"use an MDP agent, such as {self.capabilities.with_states}"
            )

    def _check_spaces(self, env: Any) -> None:
        for name, codec in zip(("observation_space", "action_space"), self._codecs, strict=True):
            if not codec.fits(theirs := getattr(env, name)):
                raise ValueError(f"the env's {name} is {theirs}, but the agent's is {codec.space}")

    def _describe(self, declared: Declared, learner: Learner | None = None) -> Problem:
        """Return the problem in an env. A `learner` keeps what the env leaves open."""
        given = self._given
        if self.capabilities.observations == "features":
            declared = Declared(longest_episode=1)  # the rest is about states
        elif self._is_bandit:
            declared = declared._replace(longest_episode=1, endless=False)
        elif not self.capabilities.finite_horizon and not (given.horizon or declared.endless):
            declared = declared._replace(longest_episode=None)
        if learner is not None:
            old = learner.problem
            declared = declared._replace(longest_episode=declared.longest_episode or old.horizon)
            if old.endless:  # the objective stays
                given = dataclasses.replace(given, horizon=math.inf, gamma=old.gamma)
            if learner.n_steps and not old.clocked:
                given = dataclasses.replace(given, clocked=False)
            elif old.clocked and (learner.n_steps or given.clocked):
                declared = declared._replace(n_states=declared.n_states or old.n_states)
        sizes = self._codecs.observations.size, self._codecs.actions.size
        return self._constrain(self._within_reach(describe(given, declared, *sizes)))

    def _within_reach(self, problem: Problem) -> Problem:
        name, capabilities = type(self).__name__, self.capabilities
        if (
            problem.endless
            and not capabilities.endless
            and (problem.gamma < 1 or not self._is_bandit)
        ):
            raise ValueError(
                f"{name} needs a finite horizon and gamma=1: pass horizon=, the most steps in an "
                "episode, or use an agent that needs neither, such as AdaptiveOTSMDP"
            )
        if not problem.endless and not capabilities.finite_horizon:
            raise ValueError(
                f"{name} has no finite-horizon form: pass gamma below 1 or horizon=math.inf, or "
                "use an agent that has one, such as AdaptiveOTSMDP"
            )
        return problem

    def _masks(self, masks: Any, observations: list[Any]) -> np.ndarray:
        return checked_masks(self.action_space, masks, observations)

    def _mask_of_each(self, masks: Any, observations: list[Any]) -> Any:
        return [None] * len(observations) if masks is None else self._masks(masks, observations)

    def _move_to(self, problem: Problem) -> None:
        """Switch to a learner for another problem, or raise and change nothing."""
        if problem == (old := self._learner).problem:
            return
        before, arrays = dict(vars(self)), old.learned() | old.progress()
        try:
            self._learner = self._new_learner(problem)
            if old.n_steps or old.problem.n_actions < problem.n_actions:
                self._learner.take_over(old.problem, arrays)
        except BaseException:
            vars(self).update(before)
            raise

    def _new_driver(self, env: Any, declared: Declared) -> EnvDriver:
        horizon = min(self._given.horizon or math.inf, self.horizon)
        ends_in_time = (declared.longest_episode or math.inf) <= horizon
        cut = None if ends_in_time or self._is_bandit else int(horizon)
        driver = new_driver(env, self._codecs, self._seeds.for_env(self._learner.n_steps), cut)
        driver.never_ends = declared.endless and not (
            cut or declared.longest_episode or self._is_bandit
        )
        if self.capabilities.observations == "features":
            driver.single_rounds = self._given.horizon is None
            self._codecs.observations.expect(declared.feature_names)
        return driver

    def _can_fuse(self, env: Any) -> bool:
        return self._learner.can_fuse(env)

    def _env_driver(self) -> EnvDriver:
        if self._driver is None:
            raise ValueError("the agent has no env: pass env=, or call set_env")
        return self._driver

    @contextlib.contextmanager
    def _watching(self, driver: EnvDriver, arguments: dict[str, Any]) -> Iterator[Any]:
        run = arguments["tb_log_name"], arguments["reset_num_timesteps"]
        self._logger = self._own_logger or new_logger(self.verbose, self.tensorboard_log, *run)
        self._watcher = watcher = Watcher(self, self._learner, driver, arguments)
        try:
            watcher.on_start()
            yield watcher
            watcher.on_end()
        finally:
            self._watcher = None

    def _observe_log(self, *columns: Any, masks: Any) -> None:
        """Learn from arrays of transitions, or from none of them if one is not valid."""
        observations, actions, rewards, next_observations, *flags = columns
        shown, shape = self._codecs.observations.encode_any(observations)
        same = next_observations is observations
        reached, next_shape = (
            (shown, shape) if same else self._codecs.observations.encode_any(next_observations)
        )
        arrays = (  # an observation stands as its place in its list, since it may be a vector
            np.arange(len(shown)).reshape(shape),
            self._codecs.actions.encode(actions),
            checks.float_array("reward", rewards),
            np.arange(len(reached)).reshape(next_shape),
            *(np.asarray(flag, bool) for flag in flags),
        )
        if len({array.shape for array in arrays} - {()}) > 1:
            raise ValueError(f"the arrays differ in shape: {[array.shape for array in arrays]}")
        log = [array.ravel() for array in np.broadcast_arrays(*arrays)]
        log[0], log[3] = np.array(shown)[log[0]], np.array(reached)[log[3]]
        rows = [column.tolist() if column.ndim == 1 else list(column) for column in log]
        allowed = None if masks is None else self._masks(masks, rows[0])
        if allowed is not None:
            played = allowed[np.arange(len(allowed)), log[1]]
            checks.require(played, "action", log[1], "is forbidden by its mask")
        with self._turns.teaching, self._turns:
            self._learner.check_log(*log)
            for number, row in enumerate(zip(*rows, strict=True)):
                if allowed is not None and not self._is_bandit:
                    self._learner.note_mask(0, row[0], allowed[number])
                self._learner.observe(0, *row)
