"""Exact counts of private rows, wherever they lie. Only the curator may import this."""
