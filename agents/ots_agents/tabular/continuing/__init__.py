"""Agents that are made for tasks without a horizon."""
