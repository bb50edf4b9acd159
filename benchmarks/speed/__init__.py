"""How quick and how small the product is."""
