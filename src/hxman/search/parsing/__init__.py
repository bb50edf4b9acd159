"""How a typed text becomes a scene and constraints. `parser.parsed` is the way in."""
