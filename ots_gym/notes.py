"""An env's totals at chosen times, noted while a compiled loop plays it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ots_gym.jit.compiled import kernel

NOTE = np.dtype(
    [
        ("episodes", "i8"),
        ("steps", "i8"),
        ("regret", "f8"),
        ("reward", "f8"),
        ("reward_of_episodes", "f8"),  # of those that have ended
        ("due", "i8"),  # after how many steps or episodes to take the note
        ("by_step", "i8"),
        ("n_taken", "i8"),
    ]
)
_NEVER = 2**62


def new_notes(times: Sequence[int] = (), by_step: bool = False) -> np.ndarray:
    """Return a row for the running totals, then one for each time, and one that is never due."""
    notes = np.zeros(len(times) + 2, NOTE)
    notes["due"][1:], notes["by_step"] = [*times, _NEVER], by_step
    notes["due"][0] = notes["due"][1]
    return notes


@kernel
def note_step(notes: np.ndarray, regret: float, reward: float, ended: Any) -> None:
    """Add a step to the running totals, and copy them to the next row if that is due."""
    now = notes[0]
    now.steps += 1
    now.episodes += ended
    now.regret += regret
    now.reward += reward
    now.reward_of_episodes = now.reward if ended else now.reward_of_episodes
    if (now.steps if now.by_step else now.episodes) == now.due:
        now.n_taken += 1
        notes[now.n_taken] = now
        now.due = notes[now.n_taken + 1].due
