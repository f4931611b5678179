"""Action masks, as Gymnasium's envs and sb3-contrib give them."""

import functools
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from ots_agents.api.envs import has_wrapper, is_vec_env


def checked_masks(space: Any, masks: Any, observations: list[Any]) -> np.ndarray:
    """Return booleans [observation, action]. One mask may stand for all the observations."""
    sizes = np.ravel(space.nvec).tolist() if isinstance(space, gym.spaces.MultiDiscrete) else []
    if sizes and isinstance(masks, tuple):  # as `space.sample` takes them
        masks = np.concatenate(masks, axis=-1)
    if not sizes and not isinstance(space, gym.spaces.Discrete):
        raise ValueError(f"action masks need a Discrete or MultiDiscrete space, got {space}")
    table, width = np.asarray(masks), sum(sizes) or space.n
    if table.shape[-1:] != (width,) or table.size not in (width, width * len(observations)):
        raise ValueError(f"an action mask must have {width} entries, got shape {table.shape}")
    allowed = table.astype(bool).reshape(-1, width)
    if table.dtype != bool and (allowed.ravel() != table.ravel()).any():
        raise ValueError(f"an action mask must hold booleans, or zeros and ones, got {masks!r}")
    if sizes:  # each part of an action has its own mask, side by side
        allowed = functools.reduce(_combined, np.split(allowed, np.cumsum(sizes)[:-1], axis=1))
    if not (has_action := allowed.any(axis=1)).all():
        shown = observations[has_action.argmin()]
        raise ValueError(
            f"{'context' if np.ndim(shown) else 'state'} {shown} has no allowed action"
        )
    return allowed if len(allowed) == len(observations) else allowed.repeat(len(observations), 0)


def _combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, :, None] & second[:, None]).reshape(len(first), -1)


class MaskSource:
    """Where an env or a VecEnv shows its masks: `action_masks()`, or else `info["action_mask"]`."""

    def __init__(self, env: Any) -> None:
        self.env = env
        has = env.has_attr if is_vec_env(env) else env.has_wrapper_attr
        self.by_method = has("action_masks") and not any(has_wrapper(env, _hides_the_method))
        self.by_info = not any(has_wrapper(env, _recodes_actions))

    def of_one(self, info: Mapping[str, Any]) -> Any:
        """Return an env's present mask, or None."""
        if self.by_method:
            return self.env.get_wrapper_attr("action_masks")()
        return info.get("action_mask") if self.by_info else None

    def of_all(self, infos: list[Mapping[str, Any]]) -> list[Any]:
        """Return the present mask, or None, of each sub-env."""
        if self.by_method:
            return self.env.env_method("action_masks")
        return [info.get("action_mask") if self.by_info else None for info in infos]


def _recodes_actions(wrapper: gym.Wrapper) -> bool:
    if isinstance(wrapper, gym.wrappers.StickyAction):
        return False
    changes_space = wrapper.action_space != wrapper.env.action_space
    return changes_space or isinstance(wrapper, gym.ActionWrapper)


def _hides_the_method(wrapper: gym.Wrapper) -> bool:
    """Return whether masks from beneath this wrapper would be about other actions."""
    beneath = wrapper.env.has_wrapper_attr("action_masks")
    return beneath and _recodes_actions(wrapper) and not hasattr(wrapper, "action_masks")
