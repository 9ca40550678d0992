"""Import existing plans into LoopX. The interface is the `loopx import` command."""

__all__: list[str] = []
