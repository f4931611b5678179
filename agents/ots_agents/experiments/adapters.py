"""How each kind of agent is made, and made to play until its recorder ends the run."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym

from ots_agents.api.agent import Agent
from ots_agents.api.settings import defaults
from ots_agents.experiments.recorder import Recorder
from ots_agents.experiments.regret import has_finite_horizon_regret, longest_episode
from ots_gym.notes import new_notes

_STRETCH_SECONDS = 0.1  # about how long a fused run takes to notice that it is cancelled
_FASTEST_GROWTH = 64  # of a stretch, since the first ones say little about the pace
_ASSUMED_EPISODE = 1000  # steps, for telling `learn` its budget where episodes have no limit


def is_ours(maker: Any) -> bool:
    """Return whether it is a class of agents that runs on our engine."""
    return isinstance(maker, type) and issubclass(maker, Agent)


def make(maker: Callable[..., Any], arguments: dict[str, Any], env: Recorder, seed: int) -> Any:
    """Make an agent from a class or a function. `arguments` override what its kind is given."""
    parameters = defaults(maker) if is_ours(maker) else inspect.signature(maker).parameters
    given = dict[str, Any]()
    if "n_episodes" in parameters:
        given["n_episodes"] = env.budget.n_episodes(longest_episode(env))
    if _is_sb3(maker):
        given |= _sb3_arguments(env)
    given |= arguments
    if is_ours(maker) or _is_sb3(maker) or next(iter(parameters), None) == "policy":
        return maker(given.pop("policy", "MlpPolicy"), env, seed=seed, **given)
    return maker(env, seed=seed, **given) if "seed" in parameters else maker(env, seed, **given)


def play(agent: Any, env: Recorder, seed: int) -> None:
    """Let an agent play until `env` raises `Finished`."""
    if isinstance(agent, Agent) and agent.env is env and type(agent).learn is Agent.learn:
        _play_ours(agent, env)
    elif hasattr(agent, "learn"):
        _play_by_learn(agent.learn, env)
    elif hasattr(agent, "act") and hasattr(agent, "observe"):
        _play_by_act(agent, env, seed)
    else:
        raise TypeError(f"{agent!r} has neither learn(), nor act() and observe()")


def _is_sb3(maker: Any) -> bool:
    """If SB3 has not been imported, nothing can be one of its algorithms."""
    module = sys.modules.get("stable_baselines3.common.base_class")
    return bool(module and isinstance(maker, type) and issubclass(maker, module.BaseAlgorithm))


def _sb3_arguments(env: gym.Env) -> dict[str, Any]:
    arguments: dict[str, Any] = {"device": "cpu"}
    if has_finite_horizon_regret(env):
        arguments["gamma"] = 1.0
    if isinstance(env.observation_space, gym.spaces.Dict):
        arguments["policy"] = "MultiInputPolicy"
    return arguments


def _play_ours(agent: Agent, recorder: Recorder) -> None:
    if not recorder.n_steps and agent._can_fuse(recorder.env):
        _play_fused(agent, recorder)
    agent.learn(1, reset_num_timesteps=False)
    recorder.start_clock()  # leaves compiling out
    _play_by_learn(lambda n_steps: agent.learn(n_steps, reset_num_timesteps=False), recorder)


def _play_fused(agent: Agent, recorder: Recorder) -> None:
    """Run on the bare env, which takes the notes itself, in stretches that can be cancelled."""
    env: Any = recorder.env
    budget, by_step = recorder.budget, recorder.budget.unit == "step"
    env.take_notes(notes := new_notes(budget.checkpoints, by_step))
    agent.set_env(env)
    learn = partial(agent.learn, reset_num_timesteps=False) if by_step else agent.learn_episodes
    learn(1)
    recorder.start_clock()  # leaves compiling out
    while (spent := notes[f"{budget.unit}s"].item(0)) < budget.total:
        recorder.signal.check(seconds := recorder.seconds)
        stretch = 1 + int(spent / (seconds + 1e-4) * _STRETCH_SECONDS)
        learn(min(stretch, _FASTEST_GROWTH * spent, budget.total - spent))
    recorder.finish(notes[1:-1])


def _play_by_learn(learn: Callable[[int], Any], env: Recorder) -> None:
    in_steps = env.budget.unit == "step"
    steps_each = 1 if in_steps else longest_episode(env) or _ASSUMED_EPISODE
    while True:
        before = env.n_steps
        learn((env.budget.total - env.spent) * steps_each)
        if env.n_steps == before:
            raise RuntimeError("the agent's learn() took no step in the env it was given")


def _play_by_act(agent: Any, env: Recorder, seed: int) -> None:
    observation, _ = env.reset(seed=seed)
    while True:
        action = agent.act(observation)
        next_observation, reward, terminated, truncated, _ = env.step(action)
        agent.observe(observation, action, reward, next_observation, terminated, truncated)
        observation = env.reset()[0] if terminated or truncated else next_observation
