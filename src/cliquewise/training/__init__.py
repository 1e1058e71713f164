"""From what a user passes to a model."""
