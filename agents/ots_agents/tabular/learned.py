"""What a tabular agent has learned, as arrays by name. They are checked on the way in."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ots_agents.api.archive import member
from ots_agents.api.learner import Arrays
from ots_agents.api.problem import Problem
from ots_agents.api.settings import annotations, limits, tables
from ots_agents.tabular import history
from ots_agents.tabular.counts import ENDED, MASKED, Counts, by_state, new_counts
from ots_agents.tabular.pooling import Audit
from ots_agents.tabular.reward_range import RewardRange
from ots_agents.tabular.scale import Scale
from ots_gym import checks

_MOST_STEPS = 2**60
_FARTHEST = 1e15  # of a mean on the stored scale, so that its square fits in float32
_BY_LAYER = ("visits", "reward_sums", "reward_squares", "arrivals")


def export(agent: Any, stats: Counts, audit: Audit | None, seen: RewardRange | None) -> Arrays:
    """Return an agent's counts and tables."""
    arrays = {"scale": np.array([stats.low, stats.width, stats.slack])}
    arrays |= {f"tables/{name}": table for name, table in tables(agent).items()}
    arrays |= {f"counts/{name}": array for name, array in history.export(stats).items()}
    if stats.found[MASKED]:
        arrays["forbidden"] = by_state(stats, stats.forbidden)
    if seen is not None:
        arrays["rewards_seen"] = seen.as_array()
    if audit is not None:
        arrays |= {f"audit/{name}": array for name, array in history.export(audit.stats).items()}
        arrays["audit/next_look"] = np.array(audit.next_look)
    return arrays


def restore(agent: Any, problem: Problem, arrays: Mapping[str, Any]) -> tuple[Counts, Audit | None]:
    """Return the counts in `arrays`, and fill the agent's tables if everything is valid."""
    low, width, slack = map(float, member(arrays, "scale", (3,), high=np.inf))
    if not (width > 1e-300 and low < low + width < np.inf and slack >= 0):
        raise ValueError(f"scale has {low=}, {width=} and {slack=}, which this agent cannot use")
    scale, audit = Scale(low, width, slack), None
    visits_shape = member(
        arrays, "counts/visits", (None, problem.n_states, problem.n_actions)
    ).shape
    pooled = visits_shape[0] == 1 or problem.endless
    pooled &= problem.horizon > 1 or problem.stationary is not False
    stats = _counts(arrays, "counts", problem, pooled, scale, agent.reads_by_pair)
    if "forbidden" in arrays:
        forbidden = member(arrays, "forbidden", (None, *visits_shape[1:]), 0, 1).astype(bool)
        checks.require(
            np.asarray(~forbidden.all(axis=2)),
            "forbidden",
            forbidden.sum(axis=2),
            "is every action",
        )
        by_state(stats, stats.forbidden)[...] = np.resize(forbidden, visits_shape)
        stats.found[MASKED] = 1
    if "audit/next_look" in arrays:
        next_look = member(arrays, "audit/next_look", (), 0, _MOST_STEPS, whole=True)
        by_step = _counts(arrays, "audit", problem, False, scale, agent.reads_by_pair)
        audit = Audit(by_step, int(next_look))
    hints, own = annotations(type(agent)), tables(agent)
    for name, table in own.items():
        if bounds := limits(hints[name]):
            member(arrays, f"tables/{name}", table.shape, bounds[0], bounds[1])
        elif (found := arrays.get(f"tables/{name}")) is None or found.shape != table.shape:
            raise ValueError(f"tables/{name} is missing, or not of shape {table.shape}")
        elif not np.can_cast(found.dtype, table.dtype, "same_kind"):
            raise ValueError(f"tables/{name} holds {found.dtype}, not {table.dtype}")
    for name, table in own.items():
        table[...] = arrays[f"tables/{name}"]
    return stats, audit


def restore_range(arrays: Mapping[str, Any]) -> RewardRange:
    """Return the range of undeclared rewards. Without `rewards_seen` it is that of `scale`."""
    if "rewards_seen" not in arrays:
        low, width, _ = map(float, member(arrays, "scale", (3,), high=np.inf))
        return RewardRange([low, low + width])
    numbers = member(arrays, "rewards_seen", (None,), low=-np.inf).astype(float)
    if len(numbers) < 2 or not np.isfinite(numbers[2:]).all():
        raise ValueError("rewards_seen must hold a flag, a stray reward and finite rewards")
    return RewardRange(numbers[2:].tolist(), float(numbers[1]), bool(numbers[0]))


def carried_over(old: Problem, new: Problem, arrays: Arrays) -> Arrays:
    """Return arrays from `export` as they would be for another horizon, or with steps apart."""
    if (old.n_states, old.clocked) != (new.n_states, new.clocked):
        raise ValueError(f"the env has {new.n_states} states, the agent {old.n_states}")
    arrays, pooled = dict(arrays), len(arrays["counts/visits"]) == 1 < old.horizon
    on_trial = arrays.pop("audit/next_look", None)
    if pooled and new.stationary is False:
        if on_trial is None:
            raise ValueError(
                "the agent has pooled its counts over steps, but they must now be kept apart: "
                "start a new agent, or load it with stationary=True"
            )
        pooled = False
        for name in (*_BY_LAYER, "transitions"):
            arrays[f"counts/{name}"] = arrays[f"audit/{name}"]
    if new.horizon != old.horizon:
        if (
            old.horizon == 1
            or old.endless
            or new.endless
            or (not pooled and arrays["counts/visits"][new.horizon :].any())
        ):
            raise horizon_error(old, new)
        if not pooled or on_trial is not None:
            _set_layers(arrays, "audit" if pooled else "counts", new.horizon)
    if pooled and new.stationary is None and on_trial is not None:
        arrays["audit/next_look"] = on_trial
    return arrays


def with_more_arms(arrays: Arrays, fresh_tables: Arrays, n_arms: int) -> Arrays:
    """Return a bandit's arrays with untried arms added. Their part of a table is as in `setup`."""
    by_arm = {"counts/visits", "counts/reward_sums", "counts/reward_squares", "forbidden"}
    grown = {name: np.zeros((1, 1, n_arms)) for name in by_arm & arrays.keys()}
    grown |= {f"tables/{name}": table.copy() for name, table in fresh_tables.items()}
    for name, array in grown.items():
        array[tuple(map(slice, arrays[name].shape))] = arrays[name]
    return arrays | grown


def horizon_error(old: Problem, new: Problem) -> ValueError:
    """Return the error for an agent whose learning is tied to its horizon."""
    return ValueError(
        f"the env's episodes last {new.horizon} steps, but what the agent has learned holds for "
        f"{old.horizon}: start a new agent, or load it with horizon={old.horizon}"
    )


def _set_layers(arrays: Arrays, prefix: str, n_layers: int) -> None:
    for name in (f"{prefix}/{name}" for name in _BY_LAYER):
        kept = arrays[name][:n_layers]
        arrays[name] = np.concatenate([kept, np.zeros((n_layers - len(kept), *kept.shape[1:]))])
    seen = arrays[f"{prefix}/transitions"]
    arrays[f"{prefix}/transitions"] = seen[seen[:, 0] < n_layers]


def _counts(
    arrays: Mapping[str, Any],
    prefix: str,
    problem: Problem,
    pooled: bool,
    scale: Scale,
    by_pair: bool,
) -> Counts:
    """Return counts from arrays that agree with each other, so that no kernel need check them."""

    def read(name: str, *expected: Any, **options: Any) -> np.ndarray:
        return member(arrays, f"{prefix}/{name}", *expected, **options)

    def require(holds: np.ndarray, name: str, complaint: str) -> None:
        checks.require(holds, f"{prefix}/{name}", found[name], complaint)

    horizon, n_states, n_actions = problem.horizon, problem.n_states, problem.n_actions
    shape = 1 if pooled else horizon, n_states, n_actions
    found = {  # a bandit's visits may have faded
        "visits": read("visits", shape, 0, 2**53, whole=horizon > 1),
        "reward_sums": read("reward_sums", shape),
        "reward_squares": read("reward_squares", shape),
        "totals": read("totals", (2,), 0, _MOST_STEPS, whole=True),
        "arrivals": read("arrivals", (shape[0], n_states + 1), 0, ENDED, whole=True),
        "transitions": read("transitions", (None, 5), 0, 2**53, whole=True).astype(np.int64),
    }
    visits, reach = found["visits"].astype(float), min(0.5 + scale.slack + 1e-6, _FARTHEST)
    inside = np.abs(found["reward_sums"] - visits / 2) <= visits * reach
    require(inside, "reward_sums", f"does not fit scale and {prefix}/visits")
    inside = np.abs(found["reward_squares"]) <= visits * _FARTHEST**2
    require(inside, "reward_squares", f"does not fit {prefix}/visits")
    require(found["totals"][:1] >= visits.sum(), "totals", f"is less than {prefix}/visits holds")
    seen = found["transitions"]
    inside = (seen < (*shape, n_states + 1, np.inf)) & (seen >= (0, 0, 0, 0, 1))
    require(inside, "transitions", "lies outside the problem")
    departures = np.zeros(shape)
    np.add.at(departures, tuple(seen[:, :3].T), seen[:, 4])
    # With a horizon of 1, next states are not recorded.
    agree = (departures == visits) | (horizon == 1)
    require(agree, "visits", f"does not match {prefix}/transitions")
    reached = found["arrivals"][seen[:, 0], seen[:, 3]] > 0
    require(reached, "transitions", f"leads to a state that {prefix}/arrivals lacks")
    return history.restored(new_counts(problem, pooled, scale, by_pair), found)
