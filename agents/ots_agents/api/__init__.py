"""What every agent shows: the interface of Stable-Baselines3, settings, drivers and saving."""
