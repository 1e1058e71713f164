"""Inference inside a database."""
