"""Work on a whole collection: checking, copying, exporting, tagging and finding duplicates."""
