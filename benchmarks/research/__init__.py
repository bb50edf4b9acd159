"""Experiments on the network of the HX_MAN paper, and on the codes that it learns."""
