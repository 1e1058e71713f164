"""The search for a network with arrows."""
