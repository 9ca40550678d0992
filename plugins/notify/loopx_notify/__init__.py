"""Notifications from LoopX. They are used through settings and a command, and export nothing."""
