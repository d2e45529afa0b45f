"""The `softac` command. JAX is imported only once training starts."""
