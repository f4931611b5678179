"""Reads the table `P` that Gymnasium's toy-text envs publish."""

from typing import Any

import gymnasium as gym
import numpy as np
lazy from scipy.sparse import coo_array

from ots_gym import checks
from ots_gym.arrays.sizes import Size
from ots_gym.wrappers import changes_nothing, layers, time_limit


def read_table(env: gym.Env, horizon: int | None) -> dict[str, Any]:
    """Return the arguments of a `TabularMDP`, with an extra absorbing state for termination."""
    inner: Any = env.unwrapped
    spaces = inner.observation_space, inner.action_space
    if not all(hasattr(inner, name) for name in ("P", "initial_state_distrib")) or not all(
        isinstance(space, gym.spaces.Discrete) for space in spaces
    ):
        raise ValueError(
            f"{inner} publishes no model: it needs Discrete spaces, a table `P` and "
            "`initial_state_distrib`, as FrozenLake has"
        )
    _require_true_model(env)
    (n_states, first_state), (n_actions, first_action) = ((int(s.n), int(s.start)) for s in spaces)
    if horizon is None and (horizon := time_limit(env)) is None:
        raise ValueError("the env has no time limit: pass horizon=, the most steps in an episode")
    horizon = checks.whole_number("horizon", horizon)
    Size(horizon, n_states + 1, n_actions, stationary=True, branching=1).check_mdp()
    outcomes = [
        (state * n_actions + action, n_states if ends else to - first_state, chance, reward)
        for state in range(n_states)
        for action in range(n_actions)
        for chance, to, reward, ends in inner.P[state + first_state][action + first_action]
    ]
    outcomes += [(n_states * n_actions + action, n_states, 1.0, 0.0) for action in range(n_actions)]
    pairs, next_states, chances, rewards = map(np.array, zip(*outcomes, strict=True))
    n_pairs = (n_states + 1) * n_actions
    return {
        "transitions": coo_array((chances, (pairs, next_states)), (n_pairs, n_states + 1)),
        "rewards": np.bincount(pairs, chances * rewards, n_pairs).reshape(-1, n_actions),
        "initial": np.append(inner.initial_state_distrib, 0),
        "horizon": horizon,
        "terminal": [n_states],
    }


def _require_true_model(env: gym.Env) -> None:
    """Refuse an env whose table may not describe what its `step` does."""
    *wrappers, inner = layers(env)
    for wrapper in wrappers:
        if not changes_nothing(wrapper):
            raise ValueError(
                f"{type(wrapper).__name__} may change moves, rewards or spaces, which the table "
                "`P` would not show: use the env inside that wrapper"
            )
    step = getattr(inner.step, "__func__", None)
    for cls in type(inner).__mro__:
        if cls.__module__.startswith("gymnasium.envs.") and vars(cls).get("step", step) is not step:
            raise ValueError(
                f"{inner} replaces {cls.__name__}.step, so its table `P` may not be the true model"
            )
    if getattr(inner, "fickle_passenger", False):
        raise ValueError(
            "Taxi's table `P` leaves out fickle_passenger, so it is not the true model"
        )
