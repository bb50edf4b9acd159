"""The API's routes. Their docstrings are their reference."""
