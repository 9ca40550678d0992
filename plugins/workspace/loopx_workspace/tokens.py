"""Who gets in. Only a token's hash is kept, in the store, so every server on it agrees."""

import hashlib
import secrets
from enum import StrEnum

from attrs import frozen

from loopx_core import (
    Actor,
    Forbidden,
    Kernel,
    LoopXError,
    Note,
    NotFound,
    Role,
    Scope,
    Visibility,
    did_you_mean,
    structure,
)
from loopx_workspace.paths import OWN


class Access(StrEnum):
    """A token's role. Each may do all that the ones before it may."""

    VIEWER = "viewer"
    AGENT = "agent"
    OWNER = "owner"

    def covers(self, needed: "Access") -> bool:
        return list(Access).index(self) >= list(Access).index(needed)


@frozen(kw_only=True)
class Token:
    """What is known of a token. One that works only `once` is swapped for another at login."""

    id: str
    name: str
    role: Access
    created_at: float
    expires_at: float | None = None
    once: bool = False

    @property
    def actor(self) -> Actor:
        """A viewer acts as an agent, so the kernel refuses it the owner's changes too."""
        return Actor(Role.OWNER if self.role is Access.OWNER else Role.AGENT, self.name)


BROWSER = "browser"
BROWSER_SECONDS = 30 * 86400
"""The name and the life of the token in a login link."""

_ID_LENGTH = 12


class Tokens:
    """They are bookmarks: no export carries them, and no restore revives a revoked one."""

    def __init__(self, kernel: Kernel) -> None:
        if kernel.actor.role is Role.AGENT:
            raise Forbidden("An agent cannot serve the workspace or handle tokens. Ask the owner.")
        self._kernel = kernel.for_capability(OWN)
        self._marks = self._kernel.bookmarks(Scope.USER)

    def issue(
        self, name: str, role: Access, seconds: float | None = None, *, once: bool = False
    ) -> tuple[Token, str]:
        """A new token, and its secret, which cannot be read again."""
        if not (name.strip() and name.isprintable() and len(name) <= 60):
            raise LoopXError(f"A token's name is 1 to 60 printable characters, not {name!r:.70}.")
        secret, now = f"loopx_{secrets.token_urlsafe(32)}", self._now()
        hashed = _hashed(secret)
        token = Token(
            id=hashed[:_ID_LENGTH],
            name=name,
            role=role,
            created_at=now,
            expires_at=None if seconds is None else now + seconds,
            once=once,
        )
        expired = (key for key, old in self._stored().items() if not self._is_live(old))
        self._marks.update({**dict.fromkeys(expired), f"token/{hashed}": token})
        self._note("issued", token)
        return token, secret

    def find(self, secret: str) -> Token | None:
        """The token with this secret, unless it has expired or was revoked."""
        value = self._marks.get(f"token/{_hashed(secret)}")
        token = structure(value, Token) if value else None
        return token if token and self._is_live(token) else None

    def live(self) -> list[Token]:
        return sorted(filter(self._is_live, self._stored().values()), key=lambda t: t.created_at)

    def revoke(self, which: str) -> list[Token]:
        """Revoke the token with this id, or every token with this name."""
        stored = self._stored()
        found = {key: token for key, token in stored.items() if which in (token.id, token.name)}
        if not found:
            near = did_you_mean(which, (token.name for token in stored.values()))
            raise NotFound(f"There is no token {which!r:.70}.{near or ' See: loopx token list'}")
        self._marks.update(dict.fromkeys(found))
        for token in found.values():
            self._note("revoked", token)
        return list(found.values())

    def _stored(self) -> dict[str, Token]:
        return {key: structure(value, Token) for key, value in self._marks.items("token/").items()}

    def _is_live(self, token: Token) -> bool:
        return token.expires_at is None or token.expires_at > self._now()

    def _now(self) -> float:
        return self._kernel.store.reader().now()

    def _note(self, what: str, token: Token) -> None:
        summary = f"{token.name} ({token.role}, {token.id})"
        note = Note(f"workspace.token_{what}", summary, visibility=Visibility.PRIVATE)
        self._kernel.record_evidence(note, scope=Scope.USER)


def _hashed(secret: str) -> str:
    # A secret is 256 random bits, so a slow hash or a salt would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
