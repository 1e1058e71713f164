"""Encoded rows, and the sources of counts. Nothing here knows a file format or a score."""
