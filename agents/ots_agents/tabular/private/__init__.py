"""Agents that are differentially private in each episode. docs/privacy.md has the proof."""
