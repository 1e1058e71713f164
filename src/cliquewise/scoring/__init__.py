"""The score of a set of variables."""
