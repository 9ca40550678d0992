"""The derived index and its ranking. Nothing in this package knows the kernel."""
