"""The facade: keep a store in step with its sources, and search it."""
