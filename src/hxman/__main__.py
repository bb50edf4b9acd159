"""`python -m hxman`."""

from hxman.cli import main

main()
