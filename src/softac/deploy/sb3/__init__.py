"""Stable-Baselines3's files, read without torch and without running their pickles."""
