"""What a set of variables is worth."""
