"""The library's agents by name. Each is imported when it is asked for, as some need torch."""

import ast
import importlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

_STUB = Path(__file__).parents[1] / "__init__.pyi"
_ALGORITHMS = re.compile(r"ots_agents\.(tabular\.\w+|linear|deep)\.(?!base$)\w+")
_NEEDS_TORCH = "ots_agents.deep."

HOMES: dict[str, str] = {  # the module of each public name
    alias.name: str(line.module)
    for line in ast.parse(_STUB.read_text()).body
    if isinstance(line, ast.ImportFrom)
    for alias in line.names
}


def load(name: str) -> Any:
    """Import one of the package's public names."""
    return getattr(importlib.import_module(HOMES[name]), name)


def names_without_extras() -> list[str]:
    """Return the public names that a plain install can import."""
    return [name for name, home in HOMES.items() if not home.startswith(_NEEDS_TORCH)]


class Registry(Mapping[str, Any]):
    """A mapping from names to agent classes, whose `capabilities` say what each can do."""

    def __init__(self) -> None:
        in_algorithms = (name for name, home in HOMES.items() if _ALGORITHMS.fullmatch(home))
        self._names = [name for name in in_algorithms if name[0].isupper()]

    def able(self, **capabilities: Any) -> list[Any]:
        """Return the agents with these capabilities, among those that need no extra."""
        agents = (self[name] for name in names_without_extras() if name in self)
        return [a for a in agents if capabilities.items() <= a.capabilities._asdict().items()]

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return load(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


AGENTS = Registry()
