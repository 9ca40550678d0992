"""The pipeline that every change takes, the plugin host, and what each reader may see."""
