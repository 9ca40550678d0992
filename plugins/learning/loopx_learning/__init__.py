"""Learning rooms. The interface is `loopx learn`, its pages and its actions, and no module."""

__all__: list[str] = []
