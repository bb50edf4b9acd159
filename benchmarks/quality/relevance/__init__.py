"""How well a search answers judged queries, with separate ones for fitting and for testing."""
