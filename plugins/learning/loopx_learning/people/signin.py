"""Invitations, passphrases and sign-ins.

Only hashes are kept, as bookmarks: every web process agrees on them, no export carries them, and
no restore revives one.
"""

import hashlib
import hmac
import re
import secrets
import unicodedata

from loopx_core import Bookmarks, Forbidden, Kernel, LoopXError, Refused

from ..settings import settings_of
from ..spaces import register
from . import learners
from .learners import Learner

INVITATION_SECONDS = 7 * 86400
SESSION_SECONDS = 30 * 86400
LEAST_PASSPHRASE = 10
_MAX_FAILURES = 10
_LOCK_MINUTES = 15
_REMOVED = "You have been removed from this class. Ask its owner if that is a mistake."


class SignedOut(LoopXError):
    """The request comes from nobody who is in the class now."""


def invite(kernel: Kernel, id: str, seconds: float = INVITATION_SECONDS) -> str:
    """The secret of a new invitation. It replaces the learner's earlier ones."""
    marks, secret = _marks(kernel), secrets.token_urlsafe(32)
    invitation = {"learner": id, "until": kernel.state().now + seconds}
    withdraw(kernel, id)
    marks.set(f"invitation/{_hashed(secret)}", invitation)
    return secret


def withdraw(kernel: Kernel, id: str) -> None:
    """End a learner's invitations."""
    marks = _marks(kernel)
    theirs = (name for name, each in marks.items("invitation/").items() if each["learner"] == id)
    marks.update(dict.fromkeys(theirs))


def link(kernel: Kernel, secret: str) -> str:
    return f"{settings_of(kernel.state()).url.rstrip('/')}/join/{secret}"


def invited(kernel: Kernel, secret: str) -> Learner:
    """Whom an invitation is for. Looking does not use it up, so a link's preview does no harm."""
    invitation = _marks(kernel).get(f"invitation/{_hashed(secret)}")
    if not invitation:
        raise Forbidden(
            "This invitation is unknown, or was withdrawn. Check that you have the whole link."
        )
    if "used" in invitation:
        raise Forbidden(
            "This invitation has been used. If that was you, sign in. If not, tell the class's "
            "owner."
        )
    if invitation["until"] <= kernel.state().now:
        raise Forbidden("This invitation has expired. Ask the class's owner for a new one.")
    return learners.get(kernel, invitation["learner"])


def join(kernel: Kernel, secret: str, passphrase: str) -> str:
    """Use an invitation up, and return the secret of a session."""
    marks, name = _marks(kernel), f"invitation/{_hashed(secret)}"
    unused, learner, kept = marks.get(name), invited(kernel, secret), _to_keep(passphrase)
    if not marks.replace(name, unused, {**unused, "used": secrets.token_hex(8)}):
        raise Forbidden("This invitation has just been used, or withdrawn.")
    return _start_afresh(kernel, learner.id, kept)


def sign_in(kernel: Kernel, name: str, passphrase: str) -> str:
    learner = learners.find(kernel, name)
    if not _knows(kernel, learner, passphrase) or not learner:
        raise Forbidden("That name and passphrase do not match. The class's owner can help.")
    if learner.removed:
        raise Forbidden(_REMOVED)
    return open_session(kernel, learner.id)


def change_passphrase(kernel: Kernel, learner: Learner, old: str, new: str) -> str:
    if not _knows(kernel, learner, old):
        raise Forbidden("That is not your present passphrase. Nothing was changed.")
    return _start_afresh(kernel, learner.id, _to_keep(new))


def open_session(kernel: Kernel, id: str) -> str:
    marks, now, secret = _marks(kernel), kernel.state().now, f"{id}.{secrets.token_urlsafe(32)}"
    over = (name for name, until in marks.items(f"session/{id}/").items() if until <= now)
    marks.update({**dict.fromkeys(over), _session(secret): now + SESSION_SECONDS})
    return secret


def close_session(kernel: Kernel, secret: str) -> None:
    _marks(kernel).set(_session(secret), None)


def signed_in(kernel: Kernel, secret: str) -> Learner:
    """Whose session this is. Raises `SignedOut`, with the cause."""
    state = register(kernel).state()
    until = state.bookmark(_session(secret))
    if not until or until <= state.now:
        raise SignedOut("You are signed out. Sign in to go on.")
    learner = learners.LEARNERS.get(state, secret.partition(".")[0])
    if learner.removed:
        raise SignedOut(_REMOVED)
    return learner


def forget_passphrase(kernel: Kernel, id: str) -> None:
    _marks(kernel).update({f"passphrase/{id}": None, f"failures/{id}": None})


def _start_afresh(kernel: Kernel, id: str, passphrase: dict[str, str]) -> str:
    """Whoever was signed in under the old passphrase is signed out."""
    marks = _marks(kernel)
    ended = dict.fromkeys([*marks.items(f"session/{id}/"), f"failures/{id}"])
    marks.update({**ended, f"passphrase/{id}": passphrase})
    joined_at = learners.get(kernel, id).joined_at or kernel.state().now
    learners.update(kernel, id, joined_at=joined_at, removed=False)
    return open_session(kernel, id)


def _knows(kernel: Kernel, learner: Learner | None, passphrase: str) -> bool:
    marks, now = _marks(kernel), kernel.state().now
    if not (learner and (kept := marks.get(f"passphrase/{learner.id}"))):
        _stretched(passphrase, "")  # So that the time taken does not tell who is in the class.
        return False
    name = f"failures/{learner.id}"
    failures = [at for at in marks.get(name) or () if at > now - 60 * _LOCK_MINUTES]
    if len(failures) >= _MAX_FAILURES:
        raise Forbidden(f"Too many wrong passphrases. Wait {_LOCK_MINUTES} minutes.")
    right = hmac.compare_digest(_stretched(passphrase, kept["salt"]), kept["scrypt"])
    marks.set(name, None if right else [*failures, now])
    return right


def _to_keep(passphrase: str) -> dict[str, str]:
    if len(passphrase) < LEAST_PASSPHRASE:
        raise Refused(f"A passphrase needs at least {LEAST_PASSPHRASE} characters.")
    salt = secrets.token_hex(16)
    return {"salt": salt, "scrypt": _stretched(passphrase, salt)}


def _stretched(passphrase: str, salt: str) -> str:
    """These costs are among those that OWASP advises. They are part of the stored format."""
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="replace")
    return hashlib.scrypt(typed, salt=salt.encode(), n=2**14, r=8, p=5).hex()


def _session(secret: str) -> str:
    """A secret begins with its learner's id, by which all of their sessions are found."""
    id = found[0] if (found := re.match(r"[a-z0-9-]{1,40}(?=\.)", secret)) else ""
    return f"session/{id}/{_hashed(secret)}"


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _marks(kernel: Kernel) -> Bookmarks:
    return register(kernel).bookmarks()
