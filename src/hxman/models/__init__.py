"""A backbone plus a fitted method: training it, saving it, encoding with it."""
