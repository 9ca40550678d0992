"""Files, git and HTTP, once, for the core and for plugins."""
