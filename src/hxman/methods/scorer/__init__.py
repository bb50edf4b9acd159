"""What training adds to the backbone's cosine, beside any hashing method."""
