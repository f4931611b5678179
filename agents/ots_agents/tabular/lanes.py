"""Where each stream of episodes stands, and that as arrays for a file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ots_agents.api.archive import member
from ots_agents.tabular.noise import Noise
from ots_gym import checks

_LARGEST_DRAW = 2.0**63  # of a Gamma, which some agents keep where they drew its normal


@dataclass(slots=True)
class Cursor:
    """A lane, and its place in the episode. The state is -1 between episodes."""

    lane: Any
    own: dict[str, np.ndarray] = field(default_factory=dict)  # its `PerLane` attributes
    step: int = 0
    state: int = -1
    planned: bool = False

    def restart(self) -> None:
        """Stand between episodes."""
        self.step, self.state, self.planned = 0, -1, False


def export(cursors: list[Cursor]) -> dict[str, np.ndarray]:
    """Return the places and the lanes of cursors."""
    arrays = {"places": np.array([(each.step, each.state, each.planned) for each in cursors])}
    for number, cursor in enumerate(cursors):
        arrays.update(_arrays(f"lanes/{number}", cursor))
    return arrays


def checked_places(arrays: Mapping[str, np.ndarray], horizon: int, n_states: int) -> list[Any]:
    """Return the step, the state and whether there is a plan, for each lane of `export`."""
    places = member(arrays, "places", (None, 3), low=-1, whole=True)
    inside = (places >= (0, -1, 0)) & (places < (horizon, n_states, 2))
    checks.require(inside, "places", places, "lies outside the problem")
    if not 0 < len(places) <= len(arrays):
        raise ValueError(f"places has {len(places)} rows, but not as many lanes")
    return places.astype(int).tolist()


def restore(cursor: Cursor, number: int, place: list[int], arrays: Mapping[str, Any]) -> None:
    """Fill a new cursor. A plan laid out for another release is made again, from the generator."""
    prefix = f"lanes/{number}"
    targets = _arrays(prefix, cursor)
    same_layout = all(np.shape(arrays.get(name, 0)) == a.shape for name, a in targets.items())
    for name in targets if same_layout else [f"{prefix}/rng"]:
        target = targets[name]
        if name in arrays and arrays[name].dtype != target.dtype:
            raise ValueError(f"{name} holds {arrays[name].dtype}, not {target.dtype}")
        target[...] = member(arrays, name, target.shape, -np.inf, np.inf)
    if same_layout and hasattr(cursor.lane, "values"):  # its padding is multiplied by 0
        np.nan_to_num(cursor.lane.values, copy=False, posinf=0, neginf=0)
    for part, noise in cursor.lane._asdict().items():
        if same_layout and isinstance(noise, Noise):
            member(arrays, f"{prefix}/{part}/current", (1,), 0, len(noise.draws) - 1)
            member(arrays, f"{prefix}/{part}/draws", noise.draws.shape, -10, _LARGEST_DRAW)
    cursor.step, cursor.state, cursor.planned = place[0], place[1], bool(place[2]) and same_layout


def _arrays(prefix: str, cursor: Cursor) -> dict[str, np.ndarray]:
    own = {f"{prefix}/own/{name}": array for name, array in cursor.own.items()}
    return dict(_flatten(prefix, cursor.lane)) | own


def _flatten(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray):
        yield name, value
    else:
        for key, part in value._asdict().items():
            yield from _flatten(f"{name}/{key}", part)
