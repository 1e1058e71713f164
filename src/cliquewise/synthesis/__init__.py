"""Rows like those of a table: drawn from a mixture, and held to what always holds in the real ones."""
