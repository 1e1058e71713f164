"""How far to trust a model: which width, how well it fits, and how it compares with another."""
