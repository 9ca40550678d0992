"""Learning rooms. The interface is `loopx learn`, its pages and its actions; no module is public."""

__all__: list[str] = []
