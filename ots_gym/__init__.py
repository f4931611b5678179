"""Bandits, contextual bandits and tabular MDPs as Gymnasium envs, with exact regret.

Importing this package registers the `OTS/` ids.
"""

from ots_gym import planning
from ots_gym.contextual.classification import ClassificationBandit
from ots_gym.contextual.env import ContextualEnv
from ots_gym.contextual.linear import LinearBandit
from ots_gym.planning.finite_horizon import Solution
from ots_gym.registry import ENV_IDS, register_envs
from ots_gym.tabular.env import TabularEnv
from ots_gym.tabular.mdp import TabularMDP
from ots_gym.tabular.record_regret import RecordRegret

__all__ = [
    "ENV_IDS",
    "ClassificationBandit",
    "ContextualEnv",
    "LinearBandit",
    "RecordRegret",
    "Solution",
    "TabularEnv",
    "TabularMDP",
    "planning",
]

register_envs()
