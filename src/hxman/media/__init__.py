"""Turning the bytes of a file into its content and its metadata."""
