"""The plugins that ship with the core. Like any plugin, they use only the public API."""
