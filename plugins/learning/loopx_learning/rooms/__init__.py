"""Conversation: places, messages, and the queue of replies."""
