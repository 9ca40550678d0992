"""Steps for the scripted model."""

PROGRAMS = {"claude": "claude", "codex": "codex", "acp": "opencode"}
SESSIONS = {"claude": ".claude/projects", "codex": ".codex/sessions", "acp": ".local/share"}
DONE = {"say": "Done."}
WRITE = {"shell": "echo a > a.txt"}


def usage_limit(provider, reset):
    """The answers that make a provider's program give up. OpenCode tries six times."""
    if provider == "claude":
        limit = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
        return [{"error": 429, "headers": headers}]
    error = {"type": "usage_limit_reached", "resets_at": reset, "message": "Usage limit reached"}
    step = {"error": 429, "headers": {"retry-after-ms": 1}, "body": {"error": error}}
    return [step] * (6 if provider == "acp" else 1)
