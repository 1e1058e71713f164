"""The parameters of a mixture."""
