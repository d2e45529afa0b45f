"""The algorithm, in pure JAX: no envs, files, clocks or logging."""
