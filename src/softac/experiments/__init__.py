"""Sweeps, tuning and plots."""
