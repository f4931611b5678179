"""Observations in units of their own spread."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_flattened_obs_dim
from torch import Tensor, nn


class Scaler(nn.Module):
    """Centres each feature, and divides it by E[d^2] / E[|d|], where d is its deviation.

    That is near a bell curve's standard deviation, but unlike it does not blow up a feature that
    is rarely on. The pixels of an image share one centre and one unit. Until `see` is called,
    observations pass unchanged.
    """

    totals: Tensor  # of 1, x, |d| and d^2
    centre: Tensor
    unit: Tensor

    def __init__(self, space: spaces.Space) -> None:
        super().__init__()
        self.n_features = get_flattened_obs_dim(space)
        shape: Any = (
            space.shape
            if isinstance(space, spaces.Box | spaces.MultiBinary)
            else (self.n_features,)
        )
        size = (1,) if len(shape) > 2 else shape
        self.register_buffer("totals", torch.zeros(4, *size, dtype=torch.float64))
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("unit", torch.ones(size))

    def see(self, batch: Tensor) -> None:
        """Allow for new observations."""
        rows = batch.reshape(-1, *self.unit.shape).double()
        count, total, distance, squares = self.totals
        count += len(rows)
        total += rows.sum(0)
        deviations = (rows - total / count).abs()
        distance += deviations.sum(0)
        squares += deviations.square().sum(0)
        self.centre.copy_(total / count)
        varies = squares > 1e-14 * total * total / count  # by more than rounding
        self.unit.copy_(torch.where(varies, squares / distance, 1.0))

    def forward(self, batch: Tensor) -> Tensor:
        return (batch - self.centre).div_(self.unit)


class Scalers(nn.Module):
    """A `Scaler` for an observation, or one for each part of a Dict."""

    def __init__(self, space: spaces.Space) -> None:
        super().__init__()
        self.keys = list(space) if isinstance(space, spaces.Dict) else None
        parts = space.values() if isinstance(space, spaces.Dict) else [space]
        self.parts: Any = nn.ModuleList(map(Scaler, parts))

    def see(self, batch: Any) -> None:
        """Allow for new observations."""
        for scaler, part in zip(self.parts, self._split(batch), strict=True):
            scaler.see(part)

    def forward(self, batch: Any) -> Any:
        scaled = [
            scaler.forward(part)
            for scaler, part in zip(self.parts, self._split(batch), strict=True)
        ]
        return dict(zip(self.keys, scaled, strict=True)) if self.keys else scaled[0]

    def rows(self, batch: Any) -> np.ndarray:
        """Return each observation, unscaled, as one row."""
        parts = [part.cpu().numpy().reshape(len(part), -1) for part in self._split(batch)]
        return np.concatenate(parts, 1)

    def units(self) -> np.ndarray:
        """Return the unit of each column of `rows`."""
        return (
            torch.cat([part.unit.flatten().expand(part.n_features) for part in self.parts])
            .cpu()
            .numpy()
        )

    def _split(self, batch: Any) -> list[Tensor]:
        return [batch[key] for key in self.keys] if self.keys else [batch]
