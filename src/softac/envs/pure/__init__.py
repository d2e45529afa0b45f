"""Envs that are pure JAX functions, and so can be stepped in compiled code."""
