"""Numbers for the elements of discrete Gymnasium spaces."""

import math
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from ots_agents.api.contexts import ContextCodec, IsBatch


class Codec:
    """Numbers the elements of a space from 0 to `size` - 1. Batches are laid out as in a VecEnv."""

    def __init__(self, space: spaces.Space, name: str) -> None:
        self.space, self.name = space, name
        self.size = _size(space, name)
        self._start = int(space.start) if isinstance(space, spaces.Discrete) else None
        self._tuples: dict[tuple[Any, ...], int] = {}

    def fits(self, space: spaces.Space) -> bool:
        """Return whether it can encode another space's elements."""
        return space == self.space

    def encode_one(self, element: Any, alone: bool = False) -> int:
        """Return the number of one element. With `alone`, a batch of one is refused too."""
        try:
            if self._start is None:
                return self._tuples[element]
            number = operator.index(element) - self._start
            if 0 <= number < self.size:
                return number
        except TypeError, KeyError:
            pass
        numbers = self.encode(element)
        if numbers.size != 1 or (alone and numbers.ndim):
            raise IsBatch(f"expected one {self.name}, got a batch of shape {numbers.shape}")
        if isinstance(element, tuple) and all(map(np.isscalar, element)):
            self._tuples[element] = numbers.item()
        return numbers.item()

    def encode(self, elements: Any) -> np.ndarray:
        """Return the number of an element (0-d), or those of a batch."""
        try:
            return _encode(self.space, elements)
        except TypeError, ValueError, KeyError, IndexError:
            raise ValueError(f"{self.name} {elements!r} is not in {self.space}") from None

    def encode_any(self, elements: Any) -> tuple[list[int], tuple[int, ...]]:
        """Return the numbers of an element or a batch, and the batch's shape: () for an element."""
        if isinstance(elements, (int, np.integer)):
            return [self.encode_one(elements)], ()
        numbers = self.encode(elements)
        return numbers.ravel().tolist(), numbers.shape

    def encode_all(self, batch: Any) -> list[int]:
        """Return the numbers of a small batch."""
        if self._start is None:
            return self.encode(batch).tolist()
        return list(map(self.encode_one, batch.tolist()))

    def decode_one(self, number: int) -> Any:
        """Return the element with this number, as a Python int if the space is Discrete."""
        return self.decode(np.int64(number)) if self._start is None else number + self._start

    def decode_all(self, numbers: Any) -> Any:
        """Return the batch with this list of numbers."""
        return np.array(numbers) if self._start == 0 else self.decode(np.array(numbers))

    def decode(self, numbers: Any) -> Any:
        """Return the element or the batch with these numbers."""
        return _decode(self.space, numbers) if self._start is None else numbers + self._start


class Codecs(NamedTuple):
    """The codecs of an agent's two spaces."""

    observations: Any  # a Codec or a ContextCodec
    actions: Codec

    @classmethod
    def of(
        cls, observation_space: spaces.Space, action_space: spaces.Space, contexts: bool
    ) -> Self:
        """Return the codecs for two spaces. `contexts` says that observations are features."""
        shown = (
            ContextCodec(observation_space) if contexts else Codec(observation_space, "observation")
        )
        return cls(shown, Codec(action_space, "action"))


def to_json(space: spaces.Space) -> dict[str, Any]:
    """Describe a space for `from_json`."""
    if isinstance(space, spaces.Tuple):
        return {"Tuple": [to_json(part) for part in space]}
    if isinstance(space, spaces.Dict):
        return {"Dict": [[key, to_json(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Box):  # as text, since JSON has no infinity
        bounds = np.array([space.low, space.high], float).astype(str).tolist()
        return {"Box": [*bounds, str(space.dtype)]}
    if isinstance(space, spaces.MultiBinary):
        return {"MultiBinary": space.n}
    sizes, starts = _digits(space)
    kind = "Discrete" if isinstance(space, spaces.Discrete) else "MultiDiscrete"
    return {kind: [sizes.tolist(), starts.tolist(), str(space.dtype)]}


def from_json(description: dict[str, Any]) -> spaces.Space:
    """Rebuild the space that `to_json` described."""
    [(kind, content)] = description.items()
    if kind == "Tuple":
        return spaces.Tuple(map(from_json, content))
    if kind == "Dict":
        return spaces.Dict([(key, from_json(part)) for key, part in content])
    if kind == "MultiBinary":
        return spaces.MultiBinary(content)
    if kind == "Box":
        low, high = np.array(content[:2], float).astype(content[2])
        return spaces.Box(low, high, dtype=content[2])
    sizes, starts, dtype = content
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(sizes, start=starts, dtype=dtype)
    return spaces.Discrete(sizes, start=starts, **({} if dtype == "int64" else {"dtype": dtype}))


def _parts(space: Any) -> list[tuple[Any, spaces.Space]] | None:
    if isinstance(space, spaces.Dict):
        return list(space.items())
    return list(enumerate(space)) if isinstance(space, spaces.Tuple) else None


def _digits(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return how many values each entry of a flat space takes, and its first value."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2), np.zeros(space.shape, int)
    sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.asarray(sizes, np.int64), np.asarray(space.start, np.int64)


def _size(space: spaces.Space, name: str = "") -> int:
    if (parts := _parts(space)) is not None:
        return math.prod(_size(part, name) for _, part in parts)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return math.prod(_digits(space)[0].ravel().tolist())
    networks = ", or use OTSDQN, which has networks, or for a contextual bandit LinOTS" * (
        name == "observation"
    )
    raise ValueError(
        f"a table needs a discrete {name} space (Discrete, MultiDiscrete, MultiBinary, or a Tuple "
        f"or Dict of these), got {space}. Encode or discretise it with a wrapper such as "
        f"gymnasium.wrappers.Transform{name.title()} or Discretize{name.title()}{networks}"
    )


def _encode(space: spaces.Space, elements: Any) -> np.ndarray:
    if (parts := _parts(space)) is not None:
        if _is_list_of_elements(space, elements):
            return np.array([_encode(space, element) for element in elements])
        if len(elements) != len(parts):
            raise ValueError
        numbers = [_encode(part, elements[key]) for key, part in parts]
        return np.asarray(np.ravel_multi_index(numbers, [_size(part) for _, part in parts]))
    sizes, starts = _digits(space)
    values = np.asarray(elements)
    batch_shape = values.shape[: values.ndim - sizes.ndim]
    if values.shape != batch_shape + sizes.shape or not (values % 1 == 0).all():
        raise ValueError
    digits = (values - starts).astype(np.int64).reshape(-1, sizes.size)
    return np.ravel_multi_index(tuple(digits.T), sizes.ravel()).reshape(batch_shape)


def _is_list_of_elements(space: spaces.Space, elements: Any) -> bool:
    if isinstance(elements, tuple | Mapping):
        return False
    return isinstance(space, spaces.Dict) or not any(map(np.isscalar, elements))


def _decode(space: spaces.Space, numbers: Any) -> Any:
    if (parts := _parts(space)) is not None:
        digits = np.unravel_index(numbers, [_size(part) for _, part in parts])
        items = {key: _decode(part, n) for (key, part), n in zip(parts, digits, strict=True)}
        return items if isinstance(space, spaces.Dict) else tuple(items.values())
    if isinstance(space, spaces.Discrete):
        return numbers + space.start
    sizes, starts = _digits(space)
    entries = np.stack(np.unravel_index(numbers, sizes.ravel()), axis=-1)
    return (entries.reshape(np.shape(numbers) + sizes.shape) + starts).astype(space.dtype)
