"""What each subcommand does."""

import contextlib
import inspect
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
lazy import matplotlib

from ots_agents.api.registry import AGENTS, names_without_extras
from ots_agents.api.settings import defaults
from ots_agents.cli.values import entries, keywords
from ots_agents.experiments import thesis
from ots_agents.experiments.comparison import compare
from ots_agents.experiments.entries import agent_entries, env_entries
from ots_agents.experiments.names import SB3_NAMES
from ots_agents.experiments.results import Results
from ots_agents.experiments.tuning import tune
from ots_gym import ENV_IDS, ContextualEnv, checks
lazy from ots_agents.experiments.plots import save_figure


def run_compare(options: Namespace) -> int:
    """Compare agents, print the table, and write `results.csv` and `regret.png`."""
    envs, agents, arguments = _experiment(options)
    return _report_to_folder(compare(envs, agents, **arguments), options.out, options.log)


def run_tune(options: Namespace) -> int:
    """Tune an agent, and print its best settings and how they did on fresh seeds."""
    envs, agents, arguments = _experiment(options)
    if options.agents and len(agents) > 1:
        raise ValueError("tune takes one agent at a time")
    space = keywords(options.space) or None
    found = tune(envs, agents[0], space, n_trials=options.trials, **arguments)
    print(f"Best settings: {_spell(found.best_params) or 'it has none to tune'}\n")
    return _report_to_folder(found.results, options.out, log=False)


def run_reproduce(options: Namespace) -> int:
    """Write a plot and a table for each figure of the thesis."""
    asked = options.figures + options.figure or thesis.FIGURES
    numbers = [checks.option("figure", number, thesis.FIGURES) for number in asked]
    constants = [options.constants] if options.constants else ["theory", "practical"]
    seeds = None if options.seeds is None else checks.whole_number("seeds", options.seeds)
    status = 0
    for figure in thesis.figures(numbers, constants, options.quick, seeds):
        results = compare(**figure.arguments, n_jobs=options.jobs, out=options.out)
        files = options.out / f"{figure.name}.csv", options.out / f"{figure.name}.png"
        status |= _report(results, *files, metric=figure.metric)
    return status


def run_list(options: Namespace) -> int:
    """Print the agents and the envs, with their arguments."""
    for title, observations in (
        ("Bandit agents", "none"),
        ("Contextual bandit agents", "features"),
        ("MDP agents", "discrete"),
    ):
        print(title)
        for agent in AGENTS.able(observations=observations):
            print(f"  {agent.__name__:16}{_spell(defaults(agent))}")
    networks = [name for name in AGENTS if name not in names_without_extras()]
    print(f"With the sb3 extra\n  {' '.join([*networks, *SB3_NAMES])}\nEnvs")
    for spec in map(gym.spec, ENV_IDS):
        parameters = inspect.signature(load_env_creator(str(spec.entry_point))).parameters.values()
        arguments = {
            each.name: each.default for each in parameters if each.default is not each.empty
        }
        print(f"  {spec.id:30}{_spell(arguments | spec.kwargs)}")
    return 0


def _experiment(options: Namespace) -> tuple[Any, Any, dict[str, Any]]:
    sys.path.append(str(Path.cwd()))  # for my_module:name; last, so that it hides no library
    envs = entries(options.env or ["OTS/SparseMDP-v0"], options.env_arg)
    arguments = {
        "n_episodes": options.episodes if options.steps is None else None,
        "n_steps": options.steps,
        "seeds": options.seeds if len(options.seeds) > 1 else options.seeds[0],
        "n_jobs": options.jobs,
        "out": options.out,
    }
    agents = options.agents or _default_agents(envs, options.agent_arg)
    return envs, entries(agents, options.agent_arg), arguments


def _report_to_folder(results: Results, folder: Path, log: bool) -> int:
    return _report(results, folder / "results.csv", folder / "regret.png", log_x=log, log_y=log)


def _spell(arguments: dict[str, Any]) -> str:
    shown = {
        name: value for name, value in arguments.items() if name not in ("n_episodes", "board")
    }
    return " ".join(name if value is None else f"{name}={value}" for name, value in shown.items())


def _default_agents(envs: Any, settings: list[str]) -> list[str]:
    """Return the agent that we recommend for the envs, its usual rival, and the thesis's."""
    built = [entry.build(0) for entry in env_entries(envs)]
    if all(isinstance(env.unwrapped, ContextualEnv) for env in built):
        return ["LinOTS", "LinUCB", "LinTS"]
    if any(isinstance(env.observation_space, gym.spaces.Box) for env in built):
        return ["OTSDQN", "DQN"]
    if all(getattr(env.unwrapped, "is_bandit", False) for env in built):
        best = ["AdaptiveOTS", "BetaTS"]
        published: Any = thesis.BANDIT_ALGORITHMS
    else:
        best, published = ["AdaptiveOTSMDP", "PSRL"], thesis.MDP_ALGORITHMS
    if any(map(_has_gaussian_noise, built)):
        best.pop()  # the rival needs bounded rewards
    given = keywords(settings)

    def takes_the_settings(name: str) -> bool:
        with contextlib.suppress(TypeError, ValueError):
            return bool(agent_entries((name, given)))
        return False

    return [*filter(takes_the_settings, best), *published]


def _has_gaussian_noise(env: Any) -> bool:
    return getattr(env.unwrapped, "reward_noise", None) == "gaussian"


def _report(results: Results, table: Path, picture: Path, **style: Any) -> int:
    matplotlib.use("agg")
    print(results)
    results.to_csv(table)
    save_figure(results.plot(**style), picture)
    print(f"\nWrote {table} and {picture}")
    return 1 if results.failures else 0
