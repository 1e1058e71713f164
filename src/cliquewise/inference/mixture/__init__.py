"""The engine of a mixture."""
