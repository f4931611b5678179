"""Agents for episodic MDPs."""
