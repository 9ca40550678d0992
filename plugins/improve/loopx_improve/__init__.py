"""Goals with a number: every true gain lands, and nothing else does."""
