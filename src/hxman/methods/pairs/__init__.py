"""Pair codes: one code for an item that has both a picture and a text.

They are learned after a method's own codes and leave those as they are. A query keeps its
single-side code. docs/explanation/network.md describes the design.
"""
