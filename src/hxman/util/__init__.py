"""Small helpers that know nothing of hxman's own subject."""
