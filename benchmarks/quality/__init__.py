"""How well the product finds what it should."""
