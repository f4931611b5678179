"""Comparisons of agents: running them, storing them, and reporting on them."""
