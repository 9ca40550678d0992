"""Takes a diff out of what people send it in: mail, Markdown, a file saved on Windows.

Git parses the diff itself. Hunks are counted off here only to tell their lines from the text
around them, and to catch the mistakes that git lets through without a word.
"""

import codecs
import re
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import attrs

from loopx_core import git_bytes

_HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_HEADER = re.compile(rb"^[ \t>]*(?:diff --git|\+\+\+) .*$", re.MULTILINE)
_MAIL = re.compile(rb"From \S+ +\w{3} \w{3} |(?:From|Subject|Return-Path|Delivered-To): ")
_INDENTED_FENCE = re.compile(rb"([ \t>]+)(```+|~~~+)")
_NOT_A_HUNK_LINE = re.compile(rb"--- |-- ?$|---+$")


class MalformedError(Exception):
    """The text cannot be read as a diff. `line` counts from 1, and is 0 for the whole text."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.line = line


@attrs.frozen
class Diff:
    """Text that `git apply` reads, with the options that it needs to read it rightly."""

    text: bytes = attrs.field(repr=False)
    options: tuple[str, ...] = ()
    added: tuple[bytes, ...] = attrs.field(default=(), repr=False)
    removed: tuple[bytes, ...] = attrs.field(default=(), repr=False)
    subject: str = ""
    author: str = ""


def readings(data: bytes) -> Iterator[Diff]:
    """Yield what `data` may mean, the likeliest first.

    There are two readings when an editor has turned every line end into CRLF, because the patch
    then no longer says which kind its files have.
    """
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise MalformedError("it is UTF-16; write it with `git diff --output=FILE`")
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\n\x1b[" in data:  # No line of a diff begins so.
        raise MalformedError("it has colour codes; make it with `git diff --no-color`")
    header = _HEADER.search(data)
    converted = header is not None and header[0].endswith(b"\r")
    if converted:
        data = data.replace(b"\r\n", b"\n")
    data, subject, author = _open_mail(data) if _MAIL.match(data) else (data, "", "")
    for crlf in (False, True) if converted else (False,):
        yield attrs.evolve(_Reader(data, crlf).read(), subject=subject, author=author)


def _open_mail(mailbox: bytes) -> tuple[bytes, str, str]:
    """Return the decoded diffs of all mails, and the first one's subject and author."""
    diffs: list[tuple[bytes, dict[str, str]]] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        git_bytes("mailsplit", "-b", "--keep-cr", "-o.", cwd=folder, input=mailbox)
        for mail in sorted(folder.iterdir(), key=lambda path: int(path.name)):
            info = git_bytes("mailinfo", "message", "diff", cwd=folder, input=mail.read_bytes())
            diff = (folder / "diff").read_bytes()
            if _HEADER.search(diff):  # A cover letter has none.
                fields = re.findall(r"^(\w+): (.*)$", info.decode(errors="replace"), re.MULTILINE)
                diffs.append((diff, dict(fields)))
    if not diffs:
        return mailbox, "", ""
    first = diffs[0][1]
    author = f"{first['Author']} <{first['Email']}>" if first.get("Email") else ""
    return b"".join(diff for diff, _ in diffs), first.get("Subject", ""), author


class _Reader:
    """One pass over a diff's lines. It edits them in place, so line numbers stay the user's."""

    def __init__(self, data: bytes, crlf: bool) -> None:
        self.lines = data.removesuffix(b"\n").split(b"\n")
        self.crlf = crlf
        self.outside: list[bytes] = []
        self.added: list[bytes] = []
        self.removed: list[bytes] = []
        self.has_context = False
        self.inserts_blindly = False

    def read(self) -> Diff:
        at = 0
        while at < len(self.lines):
            line = self.lines[at]
            at += 1
            if hunk := _HUNK.match(line):
                at = self._hunk(at, int(hunk[1]), int(hunk[2] or 1), int(hunk[3] or 1))
            elif fence := _INDENTED_FENCE.match(line):
                self._unindent(at, *fence.groups())
            else:
                self.outside.append(line)
        options = ["-p0"] if _lacks_prefixes(self.outside) else []
        # Without this option git puts the lines of a hunk with no context at the file's end.
        if self.inserts_blindly or not self.has_context:
            options.append("--unidiff-zero")
        # A binary hunk ends with an empty line, which pasting tends to drop.
        end = b"\n\n" if b"GIT binary patch" in self.outside else b"\n"
        text = b"\n".join(self.lines) + end
        return Diff(text, tuple(options), tuple(self.added), tuple(self.removed))

    def _hunk(self, first: int, start: int, old: int, new: int) -> int:
        """Read the hunk whose body begins at index `first`; return the index after it."""
        self.inserts_blindly |= start > 0 and old == 0
        lines, at = self.lines, first
        while (old > 0 or new > 0) and at < len(lines):
            mark = lines[at][:1]
            if mark == b"+":
                self.added.append(lines[at][1:])
                new -= 1
            elif mark == b"-":
                self.removed.append(lines[at][1:])
                old -= 1
            elif mark in (b" ", b""):
                self.has_context = True
                old, new = old - 1, new - 1
            elif mark != b"\\":
                break
            at += 1
        if old or new or self._goes_on(at):
            raise MalformedError("the hunk's lines do not match the counts in its header", first)
        if self.crlf:
            self._restore_crlf(first, at)
        return at

    def _goes_on(self, at: int) -> bool:
        """Whether changed lines follow a hunk's counted end. Git would drop them silently."""
        while at < len(self.lines) and self.lines[at].startswith((b" ", b"\\")):
            at += 1
        line = self.lines[at] if at < len(self.lines) else b""
        return line.startswith((b"+", b"-")) and not _NOT_A_HUNK_LINE.match(line)

    def _restore_crlf(self, first: int, end: int) -> None:
        for at in range(first, end):
            unterminated = b"".join(self.lines[at + 1 : at + 2]).startswith(b"\\")
            if not unterminated and not self.lines[at].startswith(b"\\"):
                self.lines[at] = (self.lines[at] or b" ") + b"\r"

    def _unindent(self, first: int, indent: bytes, fence: bytes) -> None:
        """Move a fenced block in a list or a quotation to the margin, where git can see it."""
        for at in range(first, len(self.lines)):
            line = self.lines[at]
            if line.rstrip() == indent.rstrip() and not line.startswith(indent):
                self.lines[at] = b""
                continue
            self.lines[at] = line.removeprefix(indent)
            if not line.startswith(indent) or self.lines[at].startswith(fence):
                return


def _lacks_prefixes(lines: list[bytes]) -> bool:
    """Whether the file headers name paths as they are, with no `a/` and `b/` in front."""
    pairs = [line[11:] for line in lines if line.startswith(b"diff --git ")]
    if pairs:
        return any(pair[: len(pair) // 2] == pair[len(pair) // 2 + 1 :] for pair in pairs)
    for old, new in pairwise(lines):
        if old.startswith(b"--- ") and new.startswith(b"+++ "):
            names = {line[4:].split(b"\t")[0].strip(b'"') for line in (old, new)}
            roots = {name.partition(b"/")[0] for name in names - {b"/dev/null"}}
            if len(roots) == 1 and not roots & {b"a", b"b", b"."}:
                return True
    return False
