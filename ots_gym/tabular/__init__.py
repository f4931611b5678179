"""Tabular MDPs, their envs and the standard families."""
