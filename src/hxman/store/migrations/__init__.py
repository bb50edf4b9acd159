"""What both stores know of earlier formats: their records and pictures, and how to read those.

The steps from one format to the next are in `local.migrations` and `opensearch.migrations`.
No code outside these three packages knows an earlier format.
"""
