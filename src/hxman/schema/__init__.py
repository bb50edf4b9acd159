"""All that is known of an item, as terms; and all that is asked of it, as conditions on terms.

A store keeps an inverted index of terms, and knows nothing of what they mean.
"""
