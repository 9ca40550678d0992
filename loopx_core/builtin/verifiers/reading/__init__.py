"""Reading code and tests in any language, well enough to find what is worth an experiment."""
