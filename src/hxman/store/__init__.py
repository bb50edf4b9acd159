"""Items, codes, vectors and their model, kept durably."""
