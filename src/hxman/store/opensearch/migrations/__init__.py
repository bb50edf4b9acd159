"""A cluster's earlier formats. `upgrade` lists the step that each of them takes.

A step fills a new index, to which one write of the state switches, and encodes nothing again.
Copying an index is slow, so each step writes the current format at once.
"""
