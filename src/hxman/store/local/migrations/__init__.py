"""A folder's earlier formats. `steps` lists the way from each to the next.

Reading leaves such a folder as it is (`reading`), and the first write upgrades it and keeps a
copy (`upgrade`). No step encodes anything again.
"""
