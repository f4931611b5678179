"""How threads share one agent."""

import threading
from typing import Any


class Turns:
    """Calls that teach an agent hold `teaching` to their end, and any call enters to touch it.

    `learn` enters for one step or one chunk at a time, so that readers get in between.
    """

    def __init__(self) -> None:
        self.teaching = threading.RLock()
        self.touching = threading.RLock()
        self._queue = threading.Lock()

    def __enter__(self) -> None:
        if not self.touching.acquire(False):
            with self._queue:
                self.touching.acquire()

    def __exit__(self, *_: Any) -> None:
        self.touching.release()

    def give_way(self) -> None:
        """Wait until whoever is next has entered. A lock alone would let `learn` overtake them."""
        if self._queue.locked():
            with self._queue:
                pass

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Turns, ()
