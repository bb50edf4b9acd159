"""Frozen backbones: images and texts to features, and the cache that keeps them."""
