"""Tables that list only the cells which are not zero: sparse matrices and frames, and baskets."""
