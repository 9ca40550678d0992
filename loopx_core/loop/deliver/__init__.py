"""A goal's work as commits: its branch, rewriting it, and handing it to the owner."""
