"""The class: who is in it, how they sign in, and their right to their own data."""
