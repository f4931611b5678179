"""An agent's whole state as JSON and arrays, and back. docs/formats.md describes the result."""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ots_agents.engine import history
from ots_agents.engine.counts import Counts, new_counts
from ots_agents.engine.learner import Learner, Problem
from ots_agents.engine.pooling import Audit
from ots_agents.engine.settings import annotations, defaults
from ots_agents.shell.spaces import from_json, to_json

if TYPE_CHECKING:
    from ots_agents.shell.agent import Agent

AnyAgent = TypeVar("AnyAgent", bound="Agent")
Arrays = dict[str, np.ndarray]


def export(agent: "Agent") -> tuple[dict[str, Any], Arrays]:
    """Return a header for JSON, and arrays."""
    header = {
        "agent": type(agent).__name__,
        "settings": {name: getattr(agent, name) for name in defaults(type(agent))},
        "options": {
            "policy": agent.policy,
            "verbose": int(agent.verbose),
            "tensorboard_log": agent.tensorboard_log and str(agent.tensorboard_log),
            "stats_window_size": agent.ep_info_buffer.maxlen,
        },
        "problem": dataclasses.asdict(agent._problem),
        "observation_space": to_json(agent.observation_space),
        "action_space": to_json(agent.action_space),
        "seed": agent.seed,
        "entropy": str(agent._entropy),
        "num_timesteps": agent.num_timesteps,
        "cursors": [[cursor.step, cursor.state, cursor.planned] for cursor in agent._cursors],
    }
    arrays = learned_arrays(agent)
    for number, cursor in enumerate(agent._cursors):
        arrays.update(_flatten(f"lanes/{number}", cursor.lane))
    return header, arrays


def restore(
    cls: type[AnyAgent], header: dict[str, Any], arrays: Arrays, overrides: dict[str, Any]
) -> AnyAgent:
    """Rebuild the agent that `export` described."""
    if header.get("agent") != cls.__name__:
        raise ValueError(f"the file holds a {header.get('agent')} agent, not a {cls.__name__}")
    seed = overrides.pop("seed", None)
    try:
        problem = Problem(**header["problem"])
        problem = dataclasses.replace(problem, reward_range=tuple(problem.reward_range))  # type: ignore[arg-type]
        for name in overrides.keys() & vars(problem).keys():
            if not np.array_equal(overrides[name], saved := getattr(problem, name)):
                raise ValueError(f"the counts were made with {name}={saved}, which cannot change")
        spaces = {name: from_json(header[name]) for name in ("observation_space", "action_space")}
        agent = cls(**header["options"] | header["settings"] | spaces | overrides, _problem=problem)
        agent.seed, agent._entropy = header["seed"], int(header["entropy"])
        set_learned(agent, arrays)
        agent.num_timesteps = header["num_timesteps"]
        _restore_cursors(agent, header["cursors"], arrays)
    except KeyError as error:
        raise ValueError(f"the saved agent is incomplete: it lacks {error}") from None
    if seed is not None:
        agent.set_random_seed(seed)
    return agent


def learned_arrays(agent: Learner) -> Arrays:
    """Return the agent's counts and tables, by name."""
    stats = agent.stats
    arrays = {"scale": np.array([stats.low, stats.width, stats.slack])} | _tables(agent)
    arrays |= {f"counts/{name}": array for name, array in history.export(stats).items()}
    if audit := agent._audit:
        arrays |= {f"audit/{name}": array for name, array in history.export(audit.stats).items()}
        arrays["audit/next_look"] = np.array(audit.next_look)
    return arrays


def set_learned(agent: "Agent", arrays: Arrays) -> None:
    """Replace the agent's counts and tables, or raise and leave them as they are."""
    tables, n_steps = _tables(agent), agent.num_timesteps
    try:
        stats, audit = _counts(agent, arrays, "counts/"), None
        if "audit/next_look" in arrays:
            audit = Audit(_counts(agent, arrays, "audit/"), int(arrays["audit/next_look"]))
        _copy_into(tables, arrays)
    except KeyError as error:
        raise ValueError(f"the parameters are incomplete: they lack {error}") from None
    agent._replace_counts(stats)
    agent._audit, agent._greedy = audit, None
    agent.num_timesteps = n_steps


def _counts(agent: Learner, arrays: Arrays, prefix: str) -> Counts:
    horizon, *pairs = agent.stats[:3]
    shape = arrays[f"{prefix}visits"].shape
    if shape not in ((1, *pairs), (horizon, *pairs)):
        raise ValueError(f"the counts have shape {shape}, but the agent's are {(horizon, *pairs)}")
    low, width, slack = map(float, arrays["scale"])
    empty = new_counts(*agent.stats[:3], shape[0] == 1, low, width, slack, agent._reads_by_pair)
    return history.restored(empty, {name.removeprefix(prefix): arrays[name] for name in arrays})


def _restore_cursors(agent: Learner, places: list[list[Any]], arrays: Arrays) -> None:
    for number, cursor in enumerate(agent._cursors_for(len(places))):
        step, state, cursor.planned = places[number]
        if not (0 <= step < agent.stats.horizon and state < agent.stats.n_states):
            raise ValueError(f"the saved agent is damaged: it stands at {step=}, {state=}")
        cursor.step, cursor.state = step, state
        _copy_into(dict(_flatten(f"lanes/{number}", cursor.lane)), arrays)


def _tables(agent: Learner) -> Arrays:
    values = {f"tables/{name}": getattr(agent, name, None) for name in annotations(type(agent))}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def _flatten(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray):
        yield name, value
    else:
        for field, part in value._asdict().items():
            yield from _flatten(f"{name}/{field}", part)


def _copy_into(targets: Arrays, arrays: Arrays) -> None:
    for name, target in targets.items():
        if arrays[name].shape != target.shape:
            raise ValueError(f"{name} has shape {arrays[name].shape}, not {target.shape}")
    for name, target in targets.items():
        target[...] = arrays[name]
