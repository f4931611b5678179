"""The interface that every agent shows: Stable-Baselines3's, on any discrete Gymnasium env."""
