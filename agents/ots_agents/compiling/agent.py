"""The base class of agents whose methods are compiled."""

from typing import Any

from ots_agents.api.agent import Agent
from ots_agents.api.settings import annotations
from ots_agents.compiling import mistakes


class CompiledAgent(Agent):
    """Keeps the compiled code in step with the attributes that it has taken a snapshot of."""

    _learner: Any

    def __init_subclass__(cls, **capabilities: Any) -> None:
        if not cls.__module__.startswith("ots_agents."):
            mistakes.check_names(cls)
        super().__init_subclass__(**capabilities)

    def setup(self) -> None:
        """Work out constants and allocate tables. It runs in Python."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in annotations(type(self)) and "_learner" in vars(self):
            self._learner.forget_program()  # it holds the old value

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._learner.follow(self)
