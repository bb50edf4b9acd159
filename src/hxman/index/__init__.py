"""Reading a collection's items, sources and settings from its store."""
