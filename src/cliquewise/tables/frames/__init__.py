"""Results back out, in the caller's library or in a file."""
