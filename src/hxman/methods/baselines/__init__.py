"""The methods that HX_MAN is compared with, one a file. docs/baselines.md lists them."""
