"""HX_MAN: Wu, Lu and Li, "Cross-modal hashing network based on multimodal attention mechanism".

Computer Engineering and Applications 58(20), 2022.
docs/explanation/network.md numbers the equations.
"""
