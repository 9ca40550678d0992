"""What checked outcomes teach."""
