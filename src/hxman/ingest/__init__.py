"""The way in: everything that adds, changes or removes items."""
