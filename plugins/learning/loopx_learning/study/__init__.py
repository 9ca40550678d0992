"""The learning services: plans, exercises, mistakes, cards, sources and notes."""
