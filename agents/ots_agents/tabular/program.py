"""The compiled loops of one tabular agent."""

import functools
from collections.abc import Callable
from typing import Any

from ots_agents.compiling.program import Program
from ots_agents.tabular import loops
from ots_agents.tabular.counts import Counts
from ots_agents.tabular.hooks import Move
from ots_agents.tabular.lanes import Cursor
from ots_agents.tabular.pair import Pair


class TabularProgram(Program):
    """Compiles each loop on first use."""

    def __init__(self, agent: Any, lane: Any) -> None:
        super().__init__(agent, (Pair, Move, Counts), agent.stats.endless)
        self._lane = lane
        self._last_view: tuple[Any, Any] = None, None
        self._run_fused: Callable[..., Any] | None = None

    def seen_from(self, cursor: Cursor) -> Any:
        """Return the snapshot, with a lane's own copies of the `PerLane` attributes."""
        if not cursor.own:
            return self.agent
        if cursor is not self._last_view[0]:
            self._last_view = cursor, self.agent._replace(**cursor.own)
        return self._last_view[1]

    @functools.cached_property
    def act(self) -> Callable[..., int]:
        """`loops.act`, compiled."""
        return self.compile(loops.act, self._lane, 0, 0, True)

    @functools.cached_property
    def observe(self) -> Callable[..., bool]:
        """`loops.observe`, compiled."""
        return self.compile(loops.observe, self._lane, 0, 0, 0, 0.0, 0, True, True)

    def run_fused(self, cursor: Cursor, *arguments: Any) -> tuple[int, int, int, float, int, bool]:
        """Call `loops.run_fused`."""
        if self._run_fused is None:
            self._run_fused = self.compile(loops.run_fused, cursor.lane, *arguments, nogil=True)
        return self._run_fused(self.seen_from(cursor), cursor.lane, *arguments)
