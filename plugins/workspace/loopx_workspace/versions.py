"""An action carries the version of what its page showed, and is refused if that has changed."""

import json

from loopx_core import Refused, digest_of, unstructure


class Stale(Refused):
    """What a form was about has changed since it was shown. The page draws it afresh."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} has changed since this page showed it, so nothing was done.")


class Unconfirmed(Refused):
    """An action would do more than its button said. The page asks, and sends it again."""

    def __init__(self, question: str) -> None:
        super().__init__(question)
        self.agreement = version(question)


def version(shown: object) -> str:
    """A short name for a value, which any change to it alters."""
    return digest_of(json.dumps(unstructure(shown), sort_keys=True))[:16]
