"""The owner's review: reading a goal's work, dropping and revising todos, and catching up."""
