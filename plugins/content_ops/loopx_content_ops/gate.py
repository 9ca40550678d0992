"""What a gate shows of a revision: all that readers will get, and all that it replaces."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import quote

import attrs

from loopx_core import Attachment, LoopXError, State, digest_of, headline

from . import schedule
from .observations import Showing
from .parcels import Parcel
from .revisions import Action, Revision
from .settings import settings_for
from .site import Site
from .trees import text_of

_SHOWN = 200_000


def question(revision: Revision) -> str:
    content = revision.content
    verb = (
        "Update"
        if content.action is Action.WRITE and revision.plan.present
        else content.action.verb
    )
    return f"{verb} “{headline(content.title, 120)}” ({revision.id}@{revision.number})?"


def promise(state: State, revision: Revision, goal: str | None) -> str:
    """`loopx run` needs a goal, and `loopx run --watch` does not."""
    settings, due = settings_for(state, revision.goal), revision.publish_at
    when = "on `loopx content publish`"
    if due and due > state.now:
        when += f" after {schedule.shown(due)}, or then if `loopx run --watch` is running"
    elif goal and (settings.auto_publish or due is not None):
        when = "at the next `loopx run`"
    if revision.content.action is Action.UNPUBLISH:
        return f"{revision.target} is taken off {settings.target} {when}."
    where = f" to {settings.target}" if settings.target else ""
    return f"Exactly this goes{where} as {revision.target}, {when}. An edit needs a new approval."


def showing(
    revision: Revision,
    parcel: Parcel,
    site: Site | None,
    read: Callable[[str], bytes],
    remarks: Sequence[str],
) -> Showing:
    plan, own = parcel.plan, {revision.content.page, *revision.content.files.values()}
    kept = (key for key, digest in plan.seen.items() if digest not in own)
    replaced = {plan.seen[key]: site.read(key) for key in kept} if site else {}

    def either(digest: str) -> bytes:
        return replaced[digest] if digest in replaced else read(digest)

    shown = _attachments(attrs.evolve(revision, plan=plan), parcel, site, either, remarks)
    return Showing(plan, tuple(shown), replaced)


def _attachments(
    revision: Revision,
    parcel: Parcel,
    site: Site | None,
    read: Callable[[str], bytes],
    remarks: Sequence[str],
) -> Iterator[Attachment]:
    def part(name: str, whole: str, format: str = "text") -> Iterator[Attachment]:
        rest = f"\n\n[Cut here. Read it all: loopx content show {revision.id}]\n"
        if whole:
            yield Attachment(name, whole if len(whole) <= _SHOWN else whole[:_SHOWN] + rest, format)

    def stored(digest: str) -> str | None:
        try:
            return text_of(read(digest)) if digest else None
        except LoopXError:
            return None

    new = "" if parcel.gone else parcel.text
    if not parcel.gone:
        route = f"content/preview/{revision.content.hash}/{quote(revision.id)}"
        how = f"As a file: loopx content preview {revision.id}\nIn the workspace: {route}"
        yield Attachment("As readers will see it", how, "frame")
    # A site that can be seen and lacks the page has no live one, whatever was once sent.
    live = None if site and not parcel.plan.present else stored(revision.live_page)
    if live is not None:
        names = (revision.plan.present or parcel.path, parcel.path)
        changes = diff(live, new, *names)
        yield from part(
            "Changes to the live page", changes or "None.", "diff" if changes else "text"
        )
    seen = stored(revision.reviewed)
    if revision.content.action is Action.WRITE and seen not in (None, live, new):
        yield from part(
            "Changes since you last saw it", diff(seen or "", new, parcel.path, parcel.path), "diff"
        )
    yield from part("Files", "\n".join(_files(parcel, site)))
    if site:
        edits = parcel.edits(site).items()
        diffs = (diff(site.text(k), text, *[site.from_root(k)] * 2) for k, text in edits)
        yield from part("Changes to the rest of the site", "\n".join(diffs), "diff")
    yield from part("Not seen when reading the page", "\n".join(_hidden(parcel)))
    yield from part("Checks", "\n".join(remarks))
    yield from part(parcel.path, new)


def diff(old: str, new: str, old_name: str, new_name: str) -> str:
    """Line ends and a byte-order mark are no change."""
    plain = (text.encode(errors="replace").decode().removeprefix("\ufeff") for text in (old, new))
    texts = (text.replace("\r\n", "\n") for text in plain)
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in texts)
    return "\n".join(difflib.unified_diff(before, after, old_name, new_name, lineterm=""))


def _files(parcel: Parcel, site: Site | None) -> Iterator[str]:
    for key, data in parcel.files.items():
        there, digest = parcel.plan.seen.get(key), digest_of(data)
        fate = "new" if there is None else "unchanged" if there == digest else "replaces the site's"
        name = site.from_root(key) if site and key.startswith("../") else key
        yield f"{name}  {len(data):,} bytes, sha256 {digest[:12]}" + (f", {fate}" if site else "")
    for key in parcel.plan.removes:
        yield f"{site.from_root(key) if site and key.startswith('../') else key}  is removed"


def _hidden(parcel: Parcel) -> Iterator[str]:
    from . import front_matter, hidden

    if not parcel.gone:
        start = front_matter.read(parcel.text, parcel.path).body_start
        yield from map(str, hidden.hidden_in(parcel.text, start, mdx=parcel.path.endswith(".mdx")))
        yield from hidden.active_files(parcel.files)
