"""A labelled data set as a contextual bandit."""

from os import PathLike
from typing import Any

import numpy as np
lazy import pandas as pd

from ots_gym.contextual.env import ContextualEnv, Rounds, check_size
from ots_gym.contextual.features import read_features


class ClassificationBandit(ContextualEnv):
    """A contextual bandit that shows a row each round, and pays 1 for its label and otherwise 0.

    Regret counts mistakes. Each pass over the rows has a new order, which the seed of `reset`
    fixes. Arm i stands for `classes[i]`, the i-th label in sorted order.

    Parameters
    ----------
    features : array [rows, features], DataFrame, or the path of a CSV file
    labels : array [rows], or the name of a column of `features`
    render_mode : "ansi", "rgb_array" or None, default None

    Examples
    --------
    >>> import gymnasium as gym
    >>> import ots_gym
    >>> env = gym.make("OTS/ClassificationBandit-v0", features=[[0], [1]], labels=["no", "yes"])
    >>> context, _ = env.reset(seed=0)
    >>> env.step(int(context[0]))[1:]
    (1.0, True, False, {'regret': 0.0})
    """

    optimal_return = 1.0

    def __init__(
        self, features: Any = None, labels: Any = None, render_mode: str | None = None
    ) -> None:
        if features is None or labels is None:
            raise ValueError("ClassificationBandit needs features= and labels=")
        features = read_table(features)
        if isinstance(labels, str):
            if labels not in getattr(features, "columns", ()):
                raise ValueError(f"labels is {labels!r}, but features has no column of that name")
            features, labels = features.drop(columns=labels), features[labels]
        self.features, self.feature_names = read_features(features)
        if self.features.ndim != 2 or not self.features.size:
            raise ValueError(f"features must be [rows, features], got {self.features.shape}")
        self.classes, self.arms = _as_arms(labels, len(self.features))
        check_size(self.features.shape[1], len(self.classes))
        self._waiting = np.arange(0)  # the rest of this pass
        low, high = self.features.min(axis=0), self.features.max(axis=0)
        super().__init__(low, np.where(high > low, high, low + 1), len(self.classes), render_mode)

    def deal(self, n_rounds: int, afresh: bool) -> Rounds:
        if afresh or not len(self._waiting):
            self._waiting = self.np_random.permutation(len(self.features))
        rows, self._waiting = np.split(self._waiting, [n_rounds])
        rewards = (self.arms[rows, None] == np.arange(len(self.classes))).astype(float)
        return Rounds(self.features[rows], rewards, 1 - rewards)


def read_table(features: Any) -> Any:
    """Return `features`, or the table in the CSV file that it names."""
    return pd.read_csv(features) if isinstance(features, str | PathLike) else features


def _as_arms(labels: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct labels in order, and each row's place among them."""
    labels = np.asarray(labels)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"features has {n_rows} rows, but labels has the shape {labels.shape}")
    arms, classes = pd.factorize(labels.ravel(), sort=True)
    if arms.min() < 0:
        raise ValueError(f"labels has a missing value in row {arms.argmin()}")
    return classes, arms
