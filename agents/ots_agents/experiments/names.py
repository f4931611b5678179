"""Agents and envs by name, as people type it."""

import difflib
import importlib
import re
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from ots_agents.api.registry import AGENTS
from ots_gym import ENV_IDS

SB3_NAMES = ("PPO", "A2C", "DQN")
_ALIASES = {"UCB": "UCB1", "eps-greedy": "EpsilonGreedy", "e-greedy": "EpsilonGreedy"}


def find_agent(name: str) -> Any:
    """Return one of our agents or SB3's (`o-ts-mdp+` gives `OTSMDPPlus`), or `module:name`."""
    module, _, member = name.strip().rpartition(":")
    if module:
        members = vars(importlib.import_module(module))
        if member not in members:
            raise ValueError(f"the module {module} has no agent {member!r}")
        return members[member]
    known = _closest("agent", name, {name: name for name in (*AGENTS, *SB3_NAMES)} | _ALIASES)
    if known in AGENTS:
        return AGENTS[known]
    try:
        return getattr(importlib.import_module("stable_baselines3"), known)
    except ModuleNotFoundError:
        raise ValueError(f"{known} needs Stable-Baselines3: install the `sb3` extra") from None


def find_env(name: str) -> Any:
    """Return a registered id (`sparse-mdp` gives `OTS/SparseMDP-v0`), or what `module:name` is.

    The module may define that name, or register it as an id.
    """
    module, _, name = name.strip().rpartition(":")
    members = vars(importlib.import_module(module)) if module else {}
    if name in gym.registry:
        return name
    if name in members and all(spec.name != name for spec in gym.registry.values()):
        return members[name]
    # A later id takes a shared spelling: ours before all, then those with no namespace.
    others = sorted(gym.registry, key=lambda env_id: "/" not in env_id)
    spellings = {
        spelling: env_id
        for env_id in (*others, *ENV_IDS)
        for full in (env_id, env_id.rpartition("/")[2])
        for spelling in (full, re.sub(r"-v\d+$", "", full))
    }
    return _closest("env", name, spellings, module)


def _closest(kind: str, name: str, spellings: Mapping[str, str], module: str = "") -> str:
    plain = {_plain(spelling): known for spelling, known in spellings.items()}
    if _plain(name) in plain:
        return plain[_plain(name)]
    near = dict.fromkeys(plain[match] for match in difflib.get_close_matches(_plain(name), plain))
    advice = f"Did you mean {' or '.join(near)}?" if near else "`ots list` shows the names."
    where = f", which {module} neither defines nor registers" if module else ""
    raise ValueError(f"unknown {kind} {name!r}{where}. {advice}")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", re.sub(r"[+⁺]", "plus", name)).lower()
