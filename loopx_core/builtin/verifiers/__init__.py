"""The verifiers that are on by default."""
