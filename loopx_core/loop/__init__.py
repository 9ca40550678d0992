"""The loop: bounded turns, each isolated, checked and settled."""
