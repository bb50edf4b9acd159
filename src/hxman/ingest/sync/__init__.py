"""Mirroring: what must change for a collection to match its folders and tables."""
