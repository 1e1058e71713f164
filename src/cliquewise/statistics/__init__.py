"""Effects, tests and intervals, from the rows themselves."""
