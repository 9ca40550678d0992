"""What runs when: the controller, claims, waits, recovery and background work."""
