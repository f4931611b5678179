"""What a saved agent holds, checked on the way in. docs/formats.md describes the file."""

import dataclasses
import math
from typing import Any, NamedTuple

import gymnasium as gym

from ots_agents.api import archive, migrations
from ots_agents.api.archive import HEADER, Target, blaming
from ots_agents.api.envs import Declared
from ots_agents.api.learner import Arrays
from ots_agents.api.problem import Given, Problem, describe
from ots_agents.api.seeds import Seeds
from ots_agents.api.spaces import Codecs, from_json, to_json
from ots_gym import checks

FORMAT, VERSION = "ots-gym agent", 2


class Saved(NamedTuple):
    """An agent's whole state, without its env."""

    agent: str  # the name of its class
    settings: dict[str, Any]
    logging: dict[str, Any]
    observation_space: gym.Space
    action_space: gym.Space
    given: Given
    problem: Problem
    seeds: Seeds
    num_timesteps: int
    arrays: Arrays


def write(target: Target, saved: Saved) -> None:
    """Write a saved agent to a path or a binary file."""
    problem = saved.problem
    header = {
        "format": FORMAT,
        "version": VERSION,
        "agent": saved.agent,
        "settings": saved.settings,
        "logging": saved.logging,
        "observation_space": to_json(saved.observation_space),
        "action_space": to_json(saved.action_space),
        "given": dataclasses.asdict(saved.given) | {"horizon": _plain(saved.given.horizon)},
        "problem": {
            "horizon": _plain(problem.horizon),
            "gamma": problem.gamma,
            "n_states": problem.n_states,
            "clocked": problem.clocked,
            "stationary": problem.stationary,
            "reward_range": problem.reward_range,
            "noise_scale": problem.noise_scale,
        },
        "seed": saved.seeds.seed,
        "entropy": str(saved.seeds.entropy),
        "num_timesteps": saved.num_timesteps,
    }
    archive.write(target, header, saved.arrays)


def _plain(horizon: Any) -> Any:
    return "inf" if horizon == math.inf else horizon  # JSON has no infinity


def read(source: Target) -> Saved:
    """Return what a file of any released version holds. Its arrays are the learner's to check."""
    header, arrays = archive.read(source)
    with blaming(HEADER):
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise ValueError("it is not a saved ots-gym agent")
        version = checks.whole_number("version", header["version"])
        if version > VERSION:
            raise ValueError(
                f"format version {version} is newer than this release reads ({VERSION}): "
                "upgrade ots-gym"
            )
        for migrate in migrations.STEPS[version - 1 :]:
            migrate(header, arrays)
        return _checked(header, arrays)


def _checked(header: dict[str, Any], arrays: Arrays) -> Saved:
    def field(name: str, parse: Any) -> Any:
        value = header[name]
        with blaming(name):
            return parse(value)

    spaces = field("observation_space", from_json), field("action_space", from_json)
    given = field("given", lambda value: Given(**value))
    codecs = Codecs.of(*spaces, contexts=isinstance(spaces[0], gym.spaces.Box))
    entropy = field("entropy", lambda text: checks.whole_number("it", int(text), least=0))
    return Saved(
        field("agent", str),
        field("settings", dict),
        field("logging", _checked_logging),
        *spaces,
        given,
        field("problem", lambda value: _checked_problem(given, codecs, **value)),
        Seeds(Seeds.of(header["seed"]).seed, entropy),
        checks.whole_number("num_timesteps", header["num_timesteps"], least=0),
        arrays,
    )


def _checked_logging(logging: dict[str, Any]) -> dict[str, Any]:
    folder, window = logging["tensorboard_log"], logging["stats_window_size"]
    if not isinstance(folder, str | None):
        raise ValueError(f"tensorboard_log must be a path or null, got {folder!r}")
    verbose = checks.whole_number("verbose", logging["verbose"], least=-1)
    return {"verbose": verbose, "tensorboard_log": folder, "stats_window_size": window}


def _checked_problem(
    given: Given, codecs: Codecs, n_states: Any, noise_scale: Any, **rest: Any
) -> Problem:
    """Describe the problem anew, as if an env had declared it, so that its parts must agree."""
    known, n_states = Given(**rest), checks.whole_number("n_states", n_states)
    n_observations = codecs.observations.size
    if n_observations % n_states or (not known.clocked and n_observations != n_states):
        raise ValueError(f"{n_states} states do not fit {n_observations} observations")
    if noise_scale is not None:
        noise_scale = checks.number("noise_scale", noise_scale, low=1e-300)
    layout = n_states if known.clocked else None
    declared = Declared(known.horizon, layout, known.stationary, known.reward_range, noise_scale)
    given = dataclasses.replace(given, gamma=known.gamma)
    return describe(given, declared, n_observations, codecs.actions.size)
