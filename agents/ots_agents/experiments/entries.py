"""The envs and agents of a comparison, from the many forms in which users may give them."""

import contextlib
import copy
import functools
import inspect
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
lazy import joblib

from ots_agents.api.agent import Agent
from ots_agents.api.settings import checked_settings, defaults
from ots_agents.experiments import adapters
from ots_agents.experiments.instances import seeded_entropy
from ots_agents.experiments.names import find_agent, find_env
from ots_agents.experiments.regret import regret_source, with_regret
from ots_gym import TabularEnv, TabularMDP, checks
from ots_gym.contextual.classification import read_table

_OWN_MDP, _CLASSIFICATION = "OTS/TabularMDP-v0", "OTS/ClassificationBandit-v0"


@dataclass(frozen=True)
class EnvEntry:
    """An env of a comparison. It carries its spec, so workers need not have registered the id."""

    name: str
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
        """Make the instance for a seed, recording its regret if that can be exact."""
        arguments = dict(self.arguments)
        if self.takes_seed:
            arguments.setdefault("instance_seed", seed)
        env = (
            gym.make(self.spec, **arguments) if self.is_ours else self._build_users(seed, arguments)
        )
        return _shuffle_arms(env, seed) if isinstance(env, TabularEnv) and env.is_bandit else env

    def _build_users(self, seed: int, arguments: dict[str, Any]) -> Any:
        if seed not in self.digests and self.digests:
            self.build(next(iter(self.digests))).close()  # a worker must agree with its caller
        env = with_regret(_make(self.spec, copy.deepcopy(arguments), seed))
        digest = joblib.hash(getattr(regret_source(env), "mdp", None))
        if self.digests.setdefault(seed, digest) != digest:
            env.close()
            raise ValueError(
                f"{self.label} is another problem each time that it is made, so agents cannot be "
                "compared on it: draw its problem from the seed alone, which a registered env "
                "gets as `instance_seed`"
            )
        return env


@dataclass(frozen=True)
class AgentEntry:
    """An agent of a comparison: a class or a function that makes it, and keywords for that."""

    label: str
    maker: Callable[..., Any]
    arguments: dict[str, Any]

    @property
    def name(self) -> str:
        """That of its class or function."""
        return _name(self.maker)

    @property
    def is_ours(self) -> bool:
        """Whether it runs on our engine."""
        return adapters.is_ours(self.maker)

    @property
    def settings(self) -> dict[str, Any]:
        """Its arguments, and the defaults of the others where those are known."""
        return (defaults(self.maker) if self.is_ours else {}) | self.arguments


def env_entries(envs: Any) -> list[EnvEntry]:
    """Return the envs that `compare` was given."""
    return _entries("env", envs, _env_entry)


def agent_entries(agents: Any) -> list[AgentEntry]:
    """Return the agents that `compare` was given."""
    return _entries("agent", agents, _agent_entry)


def _entries[Entry: (EnvEntry, AgentEntry)](
    kind: str, given: Any, convert: Callable[[Any, dict[str, Any]], Entry]
) -> list[Entry]:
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
    given = dict(arguments)
    is_file = isinstance(env, os.PathLike) or (
        isinstance(env, str) and env.lower().endswith(".npz")
    )
    if isinstance(env, str) and not is_file:
        env = find_env(env)
    if is_file or isinstance(env, TabularMDP):
        name, spec = Path(env).name if is_file else "TabularMDP", gym.spec(_OWN_MDP)
        arguments = arguments | {"mdp": env}
    elif isinstance(env, str):
        name, spec = env, gym.spec(env)
    elif callable(env):
        name, spec = _name(env), _spec_of(env, arguments)
    else:
        raise TypeError(
            "an env must be an id, a TabularMDP, an .npz file, or a function f(seed) that makes "
            f"a new env for each run, got {env!r}"
        )
    if isinstance(arguments.get("mdp"), str | os.PathLike):  # workers may not see the file
        arguments["mdp"] = TabularMDP.load(Path(arguments["mdp"]).expanduser())
    if spec.id == _CLASSIFICATION and "features" in arguments:  # nor would a run's key
        arguments["features"] = read_table(arguments["features"])
    entry = _with_instance_seed(EnvEntry(name, labelled(name, given), spec, arguments))
    if not entry.is_ours:
        for _ in range(2):  # the second must be like the first
            entry.build(0).close()
    return entry


def _spec_of(maker: Any, arguments: dict[str, Any]) -> EnvSpec:
    """Return a spec for an env class or for `f(seed)`, as if the user had registered it."""
    signature = inspect.signature(maker)
    own = {name: value for name, value in arguments.items() if name in signature.parameters}
    if not (isinstance(maker, type) and issubclass(maker, gym.Env)):
        try:
            signature.bind(0, **own)
        except TypeError as error:
            raise TypeError(f"the env {_name(maker)} is called as f(seed): {error}") from None
        maker = functools.partial(_call_with_seed, maker)
    return EnvSpec("Unregistered", maker, order_enforce=False, disable_env_checker=True, kwargs=own)


def _call_with_seed(function: Any, /, instance_seed: int, **arguments: Any) -> gym.Env:
    made = function(instance_seed, **arguments)
    if not isinstance(made, gym.Env | TabularMDP):
        raise TypeError(f"{_name(function)} must return an env or a TabularMDP, got {made!r}")
    return TabularEnv(made) if isinstance(made, TabularMDP) else made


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
    entry = AgentEntry(labelled(_name(maker), arguments), maker, arguments)
    if entry.is_ours:
        general = {*inspect.signature(maker).parameters, *inspect.signature(Agent).parameters}
        checked_settings(maker, {key: arguments[key] for key in arguments if key not in general})
    return entry


def _name(maker: Any) -> str:
    maker = maker.func if isinstance(maker, functools.partial) else maker
    return getattr(maker, "__name__", type(maker).__name__).strip("<>")


def labelled(name: str, arguments: Mapping[str, Any]) -> str:
    """Return a name followed by its arguments."""
    short = {k: float(f"{v:.6g}") if isinstance(v, float) else v for k, v in arguments.items()}
    shown = ", ".join(f"{key}={brief(value)}" for key, value in short.items())
    return f"{name}({shown})" if shown else name


def brief(value: Any) -> Any:
    """Return a number or a short text that stands for an argument in labels and tables."""
    if isinstance(shape := getattr(value, "shape", None), tuple) and math.prod(shape) > 20:
        return f"{'x'.join(map(str, shape))} {type(value).__name__}"
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, int | float):
        return value
    text = " ".join(str(getattr(value, "__name__", value)).split())
    return text if len(text) <= 60 else f"{text[:57]}..."


def _make(spec: EnvSpec, arguments: dict[str, Any], seed: int) -> Any:
    parameters = _parameters(spec)  # imports the env's module before anything is seeded
    if (horizon := arguments.get("horizon")) not in (None, math.inf):
        arguments["max_episode_steps"] = checks.whole_number("horizon", horizon)
    if "horizon" not in (*parameters, *spec.kwargs):
        arguments.pop("horizon", None)
    with seeded_entropy(seed):
        return gym.make(spec, **arguments)


def _shuffle_arms(env: TabularEnv, seed: int) -> gym.Env:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=tuple(b"arms")))
    mdp = TabularMDP(env.mdp.transitions[0], rng.permutation(env.mdp.rewards[0], axis=1), [1], 1)
    noise_scale = env.structure.noise_scale or 1.0
    shown = "one_hot" if env.observation_space.shape else "index"
    return TabularEnv(mdp, env.reward_noise, noise_scale, observation=shown)
