"""The journal's entries and their hash chain.

A signature covers an entry's header, which refers to the payload by digest only. So a payload
can be withheld from an export, or erased, and the chain still verifies.
"""

import json
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from loopx_core.state.convert import JSON, encode
from loopx_core.state.errors import LoopXError
from loopx_core.state.values import Evidence, Scope, Visibility

USER = "user"
"""The chain of the user's scope. Every other chain is named by its project's id."""


class Entry(NamedTuple):
    """Evidence as it is stored.

    `batch` is the first `seq` of its transaction. `public_digest` is empty for private
    evidence; where the payload holds a credential it is the digest of `redacted`.
    """

    seq: int
    batch: int
    at_ms: int
    kind: str
    actor: str
    capability: str
    subject: str
    goal: str
    todo: str
    lineage: str
    key: str
    digest: str
    public_digest: str
    signature: str
    payload: str | None
    redacted: str | None

    def public(self) -> "Entry":
        """The entry without what must not leave the store."""
        return self if self.public_digest == self.digest else self._replace(payload=None)

    def content(self) -> JSON:
        """The payload, in the fullest form that is left; None if there is none."""
        text = self.payload or self.redacted
        return json.loads(text) if text else None


_HEADER = Entry._fields.index("signature")


def digest_of(content: str | bytes) -> str:
    """The SHA-256 that LoopX uses for every digest, in hex."""
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return sha256(data).hexdigest()


def sign(chain: str, previous: str, header: Iterable[str | int]) -> str:
    return sha256(encode([chain, previous, *header]).encode()).hexdigest()


def verified(chain: str, entries: Iterable[Entry]) -> Iterator[Entry]:
    """Pass a whole chain through, raising at the first entry that was altered or is missing."""
    previous = ""
    for seq, entry in enumerate(entries, 1):
        if entry.seq != seq:
            fault = "is missing"
        elif entry.signature != sign(chain, previous, entry[:_HEADER]):  # type: ignore[arg-type]
            fault = "does not match its signature"
        elif any(
            text is not None and digest_of(text) != digest
            for text, digest in (
                (entry.payload, entry.digest),
                (entry.redacted, entry.public_digest),
            )
        ):
            fault = "has a payload that does not match its digest"
        else:
            previous = entry.signature
            yield entry
            continue
        raise LoopXError(
            f"Evidence {evidence_id(chain, seq)} {fault}. The history was edited or damaged."
        )


def evidence_id(chain: str, seq: int) -> str:
    return f"{'u' if chain == USER else 'e'}{seq}"


def as_evidence(chain: str, entry: Entry) -> Evidence:
    content = entry.content() or {}
    lineage = entry.lineage.split()
    if entry.batch != entry.seq:
        lineage.append(evidence_id(chain, entry.batch))
    return Evidence(
        id=evidence_id(chain, entry.seq),
        seq=entry.seq,
        at=entry.at_ms / 1000,
        kind=entry.kind,
        actor=entry.actor,
        capability=entry.capability,
        scope=Scope.USER if chain == USER else Scope.GOAL if entry.goal else Scope.PROJECT,
        goal=entry.goal or None,
        todo=entry.todo or None,
        subject=entry.subject,
        visibility=Visibility.PUBLIC if entry.public_digest else Visibility.PRIVATE,
        summary=content.get("summary", ""),
        data=content.get("data"),
        erased=not content,
        signature=entry.signature,
        lineage=tuple(dict.fromkeys(lineage)),
    )
