"""Envs that draw their problem when they are made, made to draw it from a seed."""

import contextlib
import random
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

_LOCK = threading.RLock()


@contextlib.contextmanager
def seeded_entropy(seed: int) -> Iterator[None]:
    """Tie `random`, `np.random` and every unseeded NumPy generator to a seed, then restore them."""
    source = random.Random(f"instance {seed}")
    # NumPy asks this module's `randbits` whenever it is given no seed, as by `default_rng()`.
    seeding: Any = np.random.bit_generator
    with _LOCK, contextlib.ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        restore.callback(setattr, seeding, "randbits", seeding.randbits)
        random.seed(source.getrandbits(128))
        np.random.seed(source.getrandbits(32))  # noqa: NPY002
        seeding.randbits = source.getrandbits
        yield
