"""Takes a bug report to a proven, approved pull request."""
