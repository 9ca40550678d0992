"""Content ops: exactly what the owner approved is what goes out, once.

The public names are in `schemas` and `item_lifecycle`. Importing this package loads neither.
"""

__all__: list[str] = []

NAME = "content_ops"
