"""Where things lie in the checkout."""

from pathlib import Path

TESTS = Path(__file__).parent
CHECKOUT = TESTS.parent
STORED = TESTS / "stored"
