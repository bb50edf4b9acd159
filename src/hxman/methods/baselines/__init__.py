"""The methods that HX_MAN is compared with, one a file. See docs/reference/methods.md."""
