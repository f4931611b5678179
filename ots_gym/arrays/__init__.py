"""Checks and size limits for the arrays that describe an MDP."""
