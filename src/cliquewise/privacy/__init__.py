"""Differential privacy. Only `curator` reaches the rows, and it gives out nothing but noisy measurements."""
