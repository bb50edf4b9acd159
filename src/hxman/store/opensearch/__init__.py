"""A collection on an OpenSearch cluster, which shards it, replicates it and fails over."""
