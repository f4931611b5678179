"""Bandits and episodic tabular MDPs as Gymnasium envs, with exact regret.

Importing this package registers the `OTS/` ids.
"""

from ots_gym import planning
from ots_gym.env import TabularEnv
from ots_gym.induction import Solution
from ots_gym.mdp import TabularMDP
from ots_gym.record_regret import RecordRegret
from ots_gym.registry import ENV_IDS, register_envs

__all__ = ["ENV_IDS", "RecordRegret", "Solution", "TabularEnv", "TabularMDP", "planning"]

register_envs()
