"""Measurements of hxman. Run one from the clone's root: `python -m benchmarks.speed.scan`.

- `speed`: how quick and how small the product is, mostly beside another engine.
- `quality`: how well it finds what it should.
- `research`: experiments on the paper's network.
- `lib`: what they share. It measures nothing by itself.
"""
