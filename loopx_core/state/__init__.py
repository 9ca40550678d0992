"""Frozen values, operations and the rules between them. Nothing here does I/O."""
