"""The providers `claude`, `codex` and `acp`. They are used by name, and export nothing."""
