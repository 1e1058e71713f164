"""Find the gaps that other columns explain, which mean that a question does not apply."""
