"""What every layer shares. It needs NumPy alone."""
