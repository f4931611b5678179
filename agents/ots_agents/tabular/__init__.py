"""Agents that count visits: the counts, planning on them, and the compiled loops."""
