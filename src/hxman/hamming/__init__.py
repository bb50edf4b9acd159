"""Packed codes to nearest ids. Knows nothing of images."""
