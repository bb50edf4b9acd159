"""Reading videos and recordings."""
