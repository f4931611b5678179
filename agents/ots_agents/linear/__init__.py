"""Bandit agents that fit a linear model of each arm's reward to the context."""
