"""Sessions of agents that LoopX did not start. The interface is `loopx session` and `loopx mcp`."""

__all__: list[str] = []
