"""The training loop, and what surrounds it: evaluation, metrics and the run folder."""
