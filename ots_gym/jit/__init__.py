"""How numba is used, and random numbers for compiled code."""
