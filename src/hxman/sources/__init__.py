"""Listing what a folder or a table holds, as entries."""
