"""A store in one folder: a SQLite catalogue, and flat files of codes and vectors."""
