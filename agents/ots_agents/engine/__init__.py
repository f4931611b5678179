"""What every agent shares and numba compiles: counts, backups, noise and the loops."""
