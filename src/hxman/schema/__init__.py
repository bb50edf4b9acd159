"""All that is known of an item, as terms; and all that is asked of it, as conditions on terms.

A store keeps an inverted index of terms, and knows nothing of what they mean.

- `fields` is the table of hxman's own fields. `columns` indexes the columns of a user's table.
- `words`, `numbers` and `scales` analyse values, and `texts` gathers an item's searchable ones.
- `terms` turns an item into terms.
- `filters`, `where`, `comparisons` and `built_in_tests` turn a request into `conditions`.
- `ordering` says where a field's values lie among the terms, for sorts and ranges.
"""
