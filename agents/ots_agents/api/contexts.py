"""Observations that are vectors of features."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from ots_gym.contextual.features import LARGEST, read_features


class IsBatch(ValueError):
    """Several elements were given where one was expected."""


class ContextCodec:
    """Does for a Box what `Codec` does for a discrete space. An element becomes a float64 vector.

    `size` is the number of features, and `names` those of the first named columns that it met.
    """

    def __init__(self, space: spaces.Space) -> None:
        if not isinstance(space, spaces.Box):
            raise ValueError(
                f"a contextual agent needs a Box of features, got {space}: encode it with "
                "gymnasium.wrappers.FlattenObservation, or use AdaptiveOTS or AdaptiveOTSMDP"
            )
        self.space, self.size = space, math.prod(space.shape)
        self.names: tuple[str, ...] = ()
        self._shape = space.shape

    def fits(self, space: spaces.Space) -> bool:
        """Return whether it can encode another space's elements. Bounds do not matter."""
        return isinstance(space, spaces.Box) and space.shape == self._shape

    def expect(self, names: tuple[str, ...]) -> None:
        """Take note of the order of an env's features, which must be that of earlier ones."""
        if names and self.names not in ((), names):
            raise ValueError(f"the env's features are {names}, but the agent's are {self.names}")
        self.names = names or self.names

    def encode_one(self, element: Any, alone: bool = False) -> np.ndarray:
        """Return one context. With `alone`, a batch of one is refused too."""
        if (context := self._if_plain(element)) is not None:
            return context
        contexts = self.encode(element)
        if contexts.size != self.size or (alone and contexts.ndim > 1):
            raise IsBatch(f"expected one context, got a batch of shape {contexts.shape}")
        return contexts.ravel()

    def encode(self, elements: Any) -> np.ndarray:
        """Return a context [features], or a batch [rows, features]."""
        table, names = read_features(elements, self.names)
        for shape in (self._shape, (self.size,)):
            if shape and table.shape[-len(shape) :] == shape and table.ndim <= len(shape) + 1:
                self.names = names
                return table.reshape(*table.shape[: -len(shape)], self.size)
        raise ValueError(f"a context has the shape {self._shape}, but got {table.shape}")

    def encode_any(self, elements: Any) -> tuple[list[np.ndarray], tuple[int, ...]]:
        """Return the contexts of an element or a batch, and the batch's shape."""
        if (context := self._if_plain(elements)) is not None:
            return [context], ()
        contexts = self.encode(elements)
        return list(contexts.reshape(-1, self.size)), contexts.shape[:-1]

    def encode_all(self, batch: Any) -> list[np.ndarray]:
        """Return the contexts of a VecEnv's batch."""
        return list(map(self.encode_one, batch))

    def decode_all(self, contexts: list[np.ndarray]) -> np.ndarray:
        """Return a batch of contexts as the env shows them."""
        return np.array(contexts, self.space.dtype).reshape(-1, *self._shape)

    def _if_plain(self, element: Any) -> np.ndarray | None:
        """Return a copy of one context that is an array of finite floats, as most are."""
        if type(element) is not np.ndarray or (element.shape, element.dtype.kind) != (
            self._shape,
            "f",
        ):
            return None
        context = element.astype(float).ravel()
        return context if np.vdot(context, context) < LARGEST else None
