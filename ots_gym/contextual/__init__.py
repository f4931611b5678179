"""Bandits whose rewards depend on a vector of features, the context."""
