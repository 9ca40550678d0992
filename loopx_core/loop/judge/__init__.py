"""The one judge. It takes two commits, the checks and a place, and knows no goal or turn."""
