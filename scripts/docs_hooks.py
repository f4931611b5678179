"""MkDocs hooks: fill the API reference from the packages' lists of public names."""

import inspect
import re
from typing import Any

import gymnasium as gym

import ots_gym
from ots_agents import AGENTS
from ots_agents.api import registry

_LINK_OUT_OF_DOCS = re.compile(r"\[([^\]]+)\]\(\.\./[^)]*\)")


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Expand the reference's markers. Links out of docs/ become text: the site lacks the files."""
    markdown = re.sub(r"<!-- reference: (\w+) -->", lambda found: _section(found[1]), markdown)
    return _LINK_OUT_OF_DOCS.sub(r"\1", markdown)


def _section(name: str) -> str:
    builders = dict.fromkeys(gym.spec(env_id).entry_point for env_id in ots_gym.ENV_IDS)
    members = {
        "agents": list(AGENTS.values()),
        "tools": [registry.load(each) for each in registry.HOMES if each not in AGENTS],
        "problems": [getattr(ots_gym, each) for each in ots_gym.__all__],
        "families": filter(
            inspect.isfunction, map(gym.envs.registration.load_env_creator, builders)
        ),
        "planners": [getattr(ots_gym.planning, each) for each in ots_gym.planning.__all__],
    }[name]
    # An agent's own methods are hooks for the engine; a TabularMDP inherits `solve`.
    options = {"agents": "members: false", "problems": "inherited_members: [solve]"}.get(name)
    suffix = f"\n    options:\n      {options}" if options else ""
    return "\n\n".join(
        f"::: {each.__module__}.{each.__name__}{suffix}" for each in members if _is_ours(each)
    )


def _is_ours(value: Any) -> bool:
    is_defined = inspect.isclass(value) or inspect.isfunction(value)
    return is_defined and value.__module__.startswith("ots_")
