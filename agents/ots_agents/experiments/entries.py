"""The envs and agents of a comparison, from the many forms in which users may give them."""

import contextlib
import copy
import functools
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from ots_agents.api.agent import Agent
from ots_agents.api.settings import checked_settings, defaults
from ots_agents.experiments.instances import seeded_entropy
from ots_agents.experiments.names import find_agent, find_env
from ots_gym import RecordRegret, TabularEnv, TabularMDP

_OWN_MDP = "OTS/TabularMDP-v0"


@dataclass(frozen=True)
class EnvEntry:
    """An env of a comparison. It carries its spec, so workers need not have registered the id."""

    label: str
    spec: EnvSpec
    arguments: dict[str, Any]
    takes_seed: bool = False  # as `instance_seed`
    digests: dict[int, str] = field(default_factory=dict)  # of users' problems, by seed

    @property
    def is_ours(self) -> bool:
        """Whether it is one of the `OTS/` ids."""
        return str(self.spec.entry_point).startswith("ots_gym.")

    def build(self, seed: int) -> Any:
        """Make the instance for a seed, with `mdp` and cumulative regret and reward on it."""
        arguments = dict(self.arguments)
        if self.takes_seed:
            arguments.setdefault("instance_seed", seed)
        if not self.is_ours:
            return self._build_users(seed, arguments)
        env = gym.make(self.spec, **arguments)
        return _shuffle_arms(env, seed) if isinstance(env, TabularEnv) and env.is_bandit else env

    def _build_users(self, seed: int, arguments: dict[str, Any]) -> Any:
        import joblib

        if seed not in self.digests and self.digests:
            self.build(next(iter(self.digests))).close()  # a worker must agree with its caller
        env = _with_regret(self.spec, copy.deepcopy(arguments), seed)
        digest = joblib.hash(env.get_wrapper_attr("mdp"))
        if self.digests.setdefault(seed, digest) != digest:
            env.close()
            raise ValueError(
                f"{self.label} is another problem each time that it is made, so agents cannot be "
                "compared on it: let it take `instance_seed`, and draw its problem from that alone"
            )
        return env


@dataclass(frozen=True)
class AgentEntry:
    """An agent of a comparison: a class or a function that makes it, and keywords for that."""

    label: str
    maker: Callable[..., Any]
    arguments: dict[str, Any]

    @property
    def is_ours(self) -> bool:
        """Whether it runs on our engine."""
        return isinstance(self.maker, type) and issubclass(self.maker, Agent)

    @property
    def is_sb3(self) -> bool:
        """Whether it is an SB3 algorithm. If SB3 has not been imported, it cannot be."""
        module = sys.modules.get("stable_baselines3.common.base_class")
        return bool(
            module and isinstance(self.maker, type) and issubclass(self.maker, module.BaseAlgorithm)
        )

    @property
    def settings(self) -> dict[str, Any]:
        """Its arguments, and the defaults of the others where those are known."""
        return (defaults(self.maker) if self.is_ours else {}) | self.arguments

    def build(self, env: gym.Env, seed: int, n_episodes: int) -> Any:
        """Make the agent."""
        parameters, arguments = inspect.signature(self.maker).parameters, dict(self.arguments)
        if self.is_ours or "n_episodes" in parameters:
            arguments.setdefault("n_episodes", n_episodes)
        if self.is_sb3:
            arguments = {"gamma": 1.0, "device": "cpu"} | arguments
        if self.is_ours or self.is_sb3 or next(iter(parameters), None) == "policy":
            return self.maker(arguments.pop("policy", "MlpPolicy"), env, seed=seed, **arguments)
        if "seed" in parameters:
            return self.maker(env, seed=seed, **arguments)
        return self.maker(env, seed, **arguments)


Entry = TypeVar("Entry", EnvEntry, AgentEntry)


def env_entries(envs: Any) -> list[EnvEntry]:
    """Return the envs that `compare` was given."""
    return _entries("env", envs, _env_entry)


def agent_entries(agents: Any) -> list[AgentEntry]:
    """Return the agents that `compare` was given."""
    return _entries("agent", agents, _agent_entry)


def _entries(kind: str, given: Any, convert: Callable[[Any, dict[str, Any]], Entry]) -> list[Entry]:
    def entry(item: Any) -> Entry:
        return convert(item[0], dict(item[1])) if _has_arguments(item) else convert(item, {})

    if isinstance(given, Mapping):
        entries = [replace(entry(item), label=str(label)) for label, item in given.items()]
    elif isinstance(given, list | tuple) and not _has_arguments(given):
        entries = [entry(item) for item in given]
    else:
        entries = [entry(given)]
    if not entries:
        raise ValueError(f"compare needs at least one {kind}")
    labels = [entry.label for entry in entries]
    for number, label in enumerate(labels):
        if label in labels[:number]:
            entries[number] = replace(entries[number], label=f"{label} #{number + 1}")
    return entries


def _has_arguments(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[1], Mapping)


def _env_entry(env: Any, arguments: dict[str, Any]) -> EnvEntry:
    if isinstance(env, TabularMDP):
        label, env, arguments = _label("TabularMDP", arguments), _OWN_MDP, arguments | {"mdp": env}
    elif isinstance(env, os.PathLike) or (isinstance(env, str) and env.lower().endswith(".npz")):
        label, env, arguments = (
            _label(Path(env).name, arguments),
            _OWN_MDP,
            arguments | {"mdp": env},
        )
    elif isinstance(env, str):
        label = _label(env := find_env(env), arguments)
    else:
        raise TypeError(f"an env must be an id, a TabularMDP or an .npz file, got {env!r}")
    if isinstance(arguments.get("mdp"), str | os.PathLike):  # workers may not see the file
        arguments["mdp"] = TabularMDP.load(Path(arguments["mdp"]).expanduser())
    entry = _with_instance_seed(EnvEntry(label, gym.spec(env), arguments))
    if not entry.is_ours:
        for _ in range(2):  # the second must be like the first
            entry.build(0).close()
    return entry


def _with_instance_seed(entry: EnvEntry) -> EnvEntry:
    seeded, parameters = replace(entry, takes_seed=True, digests={}), _parameters(entry.spec)
    if "instance_seed" in (*parameters, *entry.spec.kwargs):
        return seeded
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        # Only trying shows where **kwargs lead. A fault of another kind is raised again without it.
        with contextlib.suppress(Exception):
            seeded.build(0).close()
            return seeded
    return entry


def _parameters(spec: EnvSpec) -> Mapping[str, inspect.Parameter]:
    creator: Any = spec.entry_point
    return inspect.signature(
        load_env_creator(creator) if isinstance(creator, str) else creator
    ).parameters


def _agent_entry(agent: Any, arguments: dict[str, Any]) -> AgentEntry:
    if isinstance(agent, functools.partial) and not agent.args:
        agent, arguments = agent.func, agent.keywords | arguments
    maker = find_agent(agent) if isinstance(agent, str) else agent
    if not callable(maker):
        raise TypeError(
            f"an agent must be a name, a class or a function f(env, seed), got {agent!r}"
        )
    if "seed" in arguments:
        raise ValueError("an agent takes its seed from compare: pass seeds= instead of seed")
    name = getattr(maker, "__name__", type(maker).__name__).strip("<>")
    entry = AgentEntry(_label(name, arguments), maker, arguments)
    if entry.is_ours:
        general = {*inspect.signature(maker).parameters, *inspect.signature(Agent).parameters}
        checked_settings(maker, {key: arguments[key] for key in arguments if key not in general})
    return entry


def _label(name: str, arguments: Mapping[str, Any]) -> str:
    shown = ", ".join(f"{key}={brief(value)}" for key, value in arguments.items())
    return f"{name}({shown})" if shown else name


def brief(value: Any) -> Any:
    """Return a number or a short text that stands for an argument in labels and tables."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, int | float):
        return value
    text = " ".join(str(getattr(value, "__name__", value)).split())
    return text if len(text) <= 60 else f"{text[:57]}..."


def _with_regret(spec: EnvSpec, arguments: dict[str, Any], seed: int) -> Any:
    parameters = _parameters(spec)  # imports the env's module before anything is seeded
    if horizon := arguments.get("horizon"):
        arguments["max_episode_steps"] = horizon
    if "horizon" not in (*parameters, *spec.kwargs):
        arguments.pop("horizon", None)
    with seeded_entropy(seed):
        env = gym.make(spec, **arguments)
    return env if isinstance(env.unwrapped, TabularEnv) else RecordRegret(env)


def _shuffle_arms(env: TabularEnv, seed: int) -> gym.Env:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(b"arms")))
    mdp = TabularMDP(env.mdp.transitions[0], rng.permutation(env.mdp.rewards[0], axis=1), [1], 1)
    noise_scale = env.structure.noise_scale or 1.0
    return gym.make(_OWN_MDP, mdp=mdp, reward_noise=env.reward_noise, noise_scale=noise_scale)
