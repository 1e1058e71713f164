"""What always holds in the real rows, found with no rule given. `plan.py` says what a regularity is."""
