"""Status and report, as data and as text."""
