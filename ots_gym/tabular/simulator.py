"""The compiled dynamics of an env. `env.step` and the agents' fused loop both run this code."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ots_gym.jit.compiled import entry_point, kernel, prefetch
from ots_gym.jit.sampling import bits_at, normal, reserve, uniform
from ots_gym.notes import new_notes
from ots_gym.tabular.mdp import TabularMDP

NOISES = ("none", "bernoulli", "gaussian")
_BERNOULLI, _GAUSSIAN = NOISES.index("bernoulli"), NOISES.index("gaussian")

# Walker's alias method: a uniform slot gives `kept` with probability `share`, else `alias`.
_BITS = 36  # of a share, which is a fixed-point number
_WHOLE = 2**_BITS
_SLOT = np.dtype([("share", "i8"), ("kept", "i4"), ("alias", "i4")])
_CACHE_BYTES, _FEW_ACTIONS = 2**20, 8
_ROW = np.dtype([("reward", "f8"), ("first_slot", "i4"), ("n_slots", "i4")])
_STATUS = np.dtype(
    [
        ("step", "i8"),
        ("state", "i8"),
        ("running", "i8"),
        ("episodes", "i8"),
        ("regret", "f8"),
        ("reward", "f8"),
    ]
)


class Simulator(NamedTuple):
    """An MDP laid out for sampling, and the position of one env in it."""

    horizon: int  # if the env never ends, a step that is never reached
    steps_on: int  # 1, or 0 if the env never ends, and so stays at step 0
    n_states: int
    n_actions: int
    rows_per_step: int  # 0 if every step shares the same rows
    noise: int
    noise_scale: float
    rows: np.ndarray  # one for each pair, then one for the initial distribution
    slots: np.ndarray
    n_prefetched: int  # actions whose slots are fetched while the agent decides
    gaps: np.ndarray  # V* - Q*, flat [H, S, A], or [S, A] if the env never ends
    terminal: np.ndarray
    masked: bool
    allowed: np.ndarray  # flat, and indexed as `rows`; empty unless masked
    rng: np.ndarray
    status: np.ndarray  # one record
    notes: np.ndarray  # kept by the fused loop; see `ots_gym.notes`


def new_simulator(mdp: TabularMDP, noise: str, noise_scale: float) -> Simulator:
    """Lay out `mdp`. The generator is not seeded yet."""
    rows, slots = _alias_tables(mdp)
    rows["reward"][:-1] = mdp.stored_rewards.ravel()
    allowed = (mdp.stored_rewards > -math.inf) | mdp.terminal[:, None]
    solution, ends = mdp.solve(), mdp.horizon < math.inf
    return Simulator(
        mdp.horizon if ends else 2,
        int(ends),
        mdp.n_states,
        mdp.n_actions,
        0 if mdp.stationary else mdp.n_states * mdp.n_actions,
        NOISES.index(noise),
        noise_scale,
        rows,
        slots,
        mdp.n_actions if slots.nbytes > _CACHE_BYTES and mdp.n_actions <= _FEW_ACTIONS else 0,
        ((solution.v[:-1] if ends else solution.v)[..., None] - solution.q).ravel(),
        mdp.terminal.copy(),
        mdp.masked,
        allowed.ravel() if mdp.masked else np.empty(0, bool),
        np.zeros(1, np.uint64),
        np.zeros(1, _STATUS),
        new_notes(),
    )


@kernel
def start_episode(simulator: Simulator) -> int:
    """Draw the first state of an episode, and return it."""
    status = simulator.status[0]
    status.step, status.running = 0, True
    status.state = _draw_state(simulator, simulator.rows[len(simulator.rows) - 1])
    return status.state


@kernel
def take_step(simulator: Simulator, action: int) -> tuple[int, float, bool, float]:
    """Play a valid action in a running episode. Return next state, reward, terminated, regret."""
    status = simulator.status[0]
    step, pair = status.step, status.state * simulator.n_actions + action
    row = _row(simulator, step, pair)
    regret = simulator.gaps[np.uint64(step * simulator.n_states * simulator.n_actions + pair)]
    next_state, reward = _draw_state(simulator, row), row.reward
    if simulator.noise == _BERNOULLI:
        reward = abs(np.ceil(reward - uniform(simulator.rng)))  # an `if` would be mispredicted
    elif simulator.noise == _GAUSSIAN:
        reward += simulator.noise_scale * normal(simulator.rng)
    next_step = step + simulator.steps_on
    terminated = next_step == simulator.horizon or simulator.terminal[np.uint64(next_state)]
    status.step, status.state, status.running = next_step, next_state, not terminated
    status.episodes += terminated
    status.regret += regret
    status.reward += reward
    if simulator.n_prefetched and not terminated:
        _prefetch_slots(simulator, next_step, next_state)
    return next_state, reward, terminated, regret


@kernel
def _row(simulator: Simulator, step: int, pair: int) -> Any:
    return simulator.rows[np.uint64(step * simulator.rows_per_step + pair)]


@kernel
def _draw_state(simulator: Simulator, row: Any) -> int:
    if simulator.n_states == 1:
        return 0
    # Integer arithmetic in place of an `if`, whose random outcome the processor would mispredict.
    index, fraction = _position(row, reserve(simulator.rng, 1))
    slot = simulator.slots[index]
    return slot.alias ^ ((slot.kept ^ slot.alias) & ((fraction - slot.share) >> 63))


@kernel
def _position(row: Any, block: np.uint64) -> tuple[np.uint64, int]:
    """Return the slot on which a block's first draw falls, and how far into it."""
    position = np.int64(bits_at(block, 0) >> np.uint64(64 - _BITS)) * row.n_slots
    return np.uint64(row.first_slot + (position >> _BITS)), position & _WHOLE - 1


@kernel
def _prefetch_slots(simulator: Simulator, step: int, state: int) -> None:
    """Load into the cache the slot that each action would read: the next draw is already known."""
    for action in range(simulator.n_prefetched):
        row = _row(simulator, step, state * simulator.n_actions + action)
        prefetch(simulator.slots, _position(row, simulator.rng[0])[0])


def _alias_tables(mdp: TabularMDP) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(mdp.rows, np.ndarray):
        possible = mdp.rows > 0
        sizes, shares = possible.sum(axis=1), mdp.rows[possible]
        states = np.broadcast_to(np.arange(mdp.n_states, dtype=np.int32), possible.shape)[possible]
    else:
        sizes, shares, states = np.diff(mdp.rows.indptr), mdp.rows.data, mdp.rows.indices
    starts = np.flatnonzero(mdp.initial)
    rows = np.zeros(len(sizes) + 1, _ROW)
    rows["n_slots"] = np.append(sizes, len(starts))
    rows["first_slot"][1:] = np.cumsum(sizes)
    slots = np.zeros(len(states) + len(starts), _SLOT)
    slots["kept"] = np.concatenate([states, starts], dtype=np.int32)
    shares = np.append(shares, mdp.initial[starts])
    _compiled_pair_up()(rows, slots, shares, np.empty(mdp.n_states, np.int64))
    return rows, slots


@functools.cache
def _compiled_pair_up() -> Callable[..., None]:
    return entry_point(_pair_up, *(np.empty(0, dtype) for dtype in (_ROW, _SLOT, "f8", "i8")))


def _pair_up(rows: Any, slots: Any, shares: np.ndarray, pending: np.ndarray) -> None:
    """Fill each slot that is short of its share from one that has too much (Vose's method)."""
    for row in rows:
        first, size = int(row.first_slot), int(row.n_slots)
        n_short, first_full = 0, size  # `pending` holds short slots in front, full ones behind
        for i in range(first, first + size):
            slots[i].share = round(shares[i] * size * _WHOLE)
            slots[i].alias = slots[i].kept
            if slots[i].share < _WHOLE:
                pending[n_short] = i
                n_short += 1
            else:
                first_full -= 1
                pending[first_full] = i
        while n_short > 0 and first_full < size:
            short, full = slots[pending[n_short - 1]], slots[pending[first_full]]
            short.alias = full.kept
            full.share -= _WHOLE - short.share
            if full.share < _WHOLE:
                pending[n_short - 1] = pending[first_full]
                first_full += 1
            else:
                n_short -= 1
