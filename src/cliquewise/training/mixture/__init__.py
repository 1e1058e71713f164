"""From a table to a mixture."""
