"""From Gymnasium envs to checked arrays, and back."""
