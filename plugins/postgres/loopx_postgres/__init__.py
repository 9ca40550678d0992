"""A PostgreSQL store for LoopX. It is used through `LOOPX_STORE`, and has no API of its own."""
