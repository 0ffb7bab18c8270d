"""`estimate`: fit a family to a column of real data, and say how far to trust the result."""
