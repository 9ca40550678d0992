"""The agent's side of a turn: its provider, its brief and its result."""
