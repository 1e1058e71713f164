"""Inference among sections, which pass each other only distributions on their interfaces."""
