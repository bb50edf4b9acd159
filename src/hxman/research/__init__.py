"""The paper's experiments: data sets, metrics and the bench."""
