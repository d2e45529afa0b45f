"""The trained policy and its file. Nothing here imports JAX or Gymnasium."""
