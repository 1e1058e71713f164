"""Bytes to cells: a reader for each format."""
