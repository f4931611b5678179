"""Agents on networks. They subclass Stable-Baselines3's DQN, and need the `sb3` extra."""

from ots_agents.extras import needing

with needing("sb3", "an agent with networks"):
    import stable_baselines3  # noqa: F401
