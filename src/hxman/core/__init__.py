"""What every other package speaks of: items, their metadata and their records."""
