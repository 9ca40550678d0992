"""Reads documents from values, JSON, JSON Lines, notes and folders, and names every fault."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

import attrs

from loopx_core import JSON, LoopXError, Problem, did_you_mean, parse_json, read_text, redact

from .changes import is_unicode

DEFAULT_CORPUS = "default"
NOTES = (".md", ".markdown", ".mdx", ".rst", ".txt")
_JSON, _JSON_LINES = ".json", (".jsonl", ".ndjson")
_SKIPPED_FOLDERS = ("node_modules", "site-packages", "__pycache__")
#: A record's other keys join its metadata.
_FIELDS = ("id", "content", "metadata", "corpus_id")
_LONGEST_ID, _LARGEST_INPUT = 500, 32 * 1024 * 1024


@attrs.frozen
class Document:
    """For a passage of a file, `file` is the file's path or URI and `id` is its anchor."""

    corpus_id: str
    id: str
    content: str
    metadata: Mapping[str, JSON]
    file: str = ""


@attrs.define
class Reading:
    """What was read so far. `corpus_id` overrides the corpus that the input names.

    `mirrored` lists the files and folders that were read whole: what they no longer hold is to
    be removed. `skipped` lists the JSON files that folders held.
    """

    corpus_id: str | None = None
    documents: list[Document] = attrs.field(factory=list)
    problems: list[Problem] = attrs.field(factory=list)
    corpora: dict[str, None] = attrs.field(factory=dict)
    mirrored: set[str] = attrs.field(factory=set)
    skipped: list[Path] = attrs.field(factory=list)
    _seen: dict[tuple[str, str], str] = attrs.field(factory=dict)

    def path(self, path: Path) -> None:
        suffix = path.suffix.lower()
        try:
            if path.is_dir():
                self._folder(path)
            elif suffix == _JSON:
                self.value(parse_json(read_text(path), str(path), unique_keys=True), str(path))
            elif suffix in _JSON_LINES:
                self._lines(read_text(path), str(path))
            elif suffix in NOTES:
                self.note(read_text(path), str(path.parent.resolve() / path.name))
            elif path.exists():
                self._fault(str(path), "must be .json, .jsonl, Markdown, .rst, .txt or a folder.")
            else:
                self._fault(str(path), "there is no such file or folder.")
        except LoopXError as error:
            self.problems.append(Problem(str(error)))

    def value(self, data: JSON, origin: str) -> None:
        """A corpus, a list of documents, or one document."""
        start = len(self.documents)
        if isinstance(data, list | tuple):
            for at, item in enumerate(data):
                self._document(item, None, f"{origin}: [{at}]")
        elif not isinstance(data, Mapping):
            self._fault(origin, f"must be an object with corpus_id and documents, not {_a(data)}.")
        elif "content" not in data and ("documents" in data or "id" not in data):
            self._envelope(data, origin)
        else:
            self._document(data, None, origin, ": ")
        if sum(len(document.content) for document in self.documents[start:]) > _LARGEST_INPUT:
            self._fault(origin, "is larger than the limit of 32 MiB. Split it.")

    def note(self, text: str, file: str) -> None:
        from .passages import passages

        if not file.isprintable() or not is_unicode(text):
            self._fault(ascii(file), "its name or its text holds a character that is not text.")
        elif "\0" in text:  # UTF-16 with no byte-order mark decodes so, and no search finds it.
            self._fault(file, "this is not UTF-8 text. Save it as UTF-8.")
        elif file not in self.mirrored:
            self.mirrored.add(file)
            corpus = self._corpus()
            self.documents += [
                Document(corpus, p.anchor, p.text, p.metadata, file)
                for p in passages(text, Path(file).suffix.lower())
            ]

    def covers(self, file: str) -> bool:
        """Whether this file was read, or would have been if it were still in its folder."""
        while file not in self.mirrored:
            parent, slash, name = file.removesuffix("/").rpartition("/")
            if not slash or not _is_read(name):
                return False
            file = parent + slash
        return True

    def _folder(self, folder: Path) -> None:
        def unreadable(error: OSError) -> None:
            self._fault(str(error.filename), f"cannot be read: {error.strerror}.")

        self.mirrored.add(f"{folder.resolve()}/")
        for parent, folders, names in os.walk(folder, onerror=unreadable):
            folders[:] = sorted(filter(_is_read, folders))
            for path in (Path(parent, name) for name in sorted(filter(_is_read, names))):
                if path.suffix.lower() in NOTES and path.is_file():
                    self.path(path)
                elif path.suffix.lower() in (_JSON, *_JSON_LINES):
                    self.skipped.append(path)

    def _lines(self, text: str, origin: str) -> None:
        # Not splitlines: JSON may hold U+2028 as it is.
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            if line.strip():
                where = f"{origin}:{number}"
                try:
                    self.value(parse_json(line, where, unique_keys=True), where)
                except LoopXError as error:
                    self.problems.append(Problem(str(error).replace(f"{where}:1:", f"{where}:")))

    def _envelope(self, data: Mapping[str, JSON], origin: str) -> None:
        self._misspelt(data, ("corpus_id", "documents"), f"{origin}: ")
        if data.get("corpus_id") is None and self.corpus_id is None:
            self._fault(f"{origin}: corpus_id", "is required.")
        corpus = self._corpus(data.get("corpus_id"), f"{origin}: corpus_id")
        documents = data.get("documents")
        if not isinstance(documents, list | tuple):
            self._expected(f"{origin}: documents", "a list", documents)
            return
        for at, item in enumerate(documents):
            self._document(item, corpus, f"{origin}: documents[{at}]")

    def _document(self, data: JSON, corpus: str | None, where: str, dot: str = ".") -> None:
        if not isinstance(data, Mapping):
            self._fault(where, f"must be an object with id and content, not {_a(data)}.")
            return
        faults, field = len(self.problems), where + dot
        self._misspelt(data, ("id", "content"), field)
        if corpus is None or data.get("corpus_id") is not None:
            corpus = self._corpus(data.get("corpus_id"), f"{field}corpus_id")
        id, content = self._name(data.get("id"), f"{field}id"), data.get("content")
        if id and (corpus, id) in self._seen:
            self._fault(f"{field}id", f"repeats the id of {self._seen[corpus, id]}.")
        self._seen.setdefault((corpus, id), where)
        if not isinstance(content, str):
            self._expected(f"{field}content", "text", content)
        elif not content.strip():
            self._fault(f"{field}content", "cannot be empty.")
        elif not is_unicode(content):
            self._fault(f"{field}content", "is not valid Unicode text.")
        metadata = self._metadata(data.get("metadata"), f"{field}metadata")
        extra = self._metadata({k: v for k, v in data.items() if k not in _FIELDS}, where)
        if len(self.problems) == faults:
            self.documents.append(Document(corpus, id, str(content), extra | metadata))

    def _metadata(self, data: JSON, where: str) -> JSON:
        """A copy, as it will read once stored."""
        if not isinstance(data, Mapping | None):
            return self._expected(where, "an object", data)
        try:
            text = json.dumps(dict(data or {}), allow_nan=False, ensure_ascii=False)
            text.encode()
            return parse_json(text, "it")
        except (TypeError, ValueError, RecursionError, LoopXError) as error:
            return self._fault(where, f"cannot be stored as JSON: {str(error).rstrip('.')}.")

    def _corpus(self, named: JSON = None, where: str = "") -> str:
        if self.corpus_id is not None:
            named, where = self.corpus_id, "the corpus"
        if isinstance(named, str) and named in self.corpora:
            return named
        corpus = DEFAULT_CORPUS if named is None else self._name(named, where)
        self.corpora[corpus] = None
        return corpus

    def _name(self, value: JSON, where: str) -> str:
        """An id, or empty if it is not one. A whole number is taken as its digits."""
        if not isinstance(value, str | int) or isinstance(value, bool):
            self._expected(where, "text", value)
        elif not 0 < len(name := str(value).strip()) <= _LONGEST_ID or not name.isprintable():
            self._fault(where, f"must be 1 to {_LONGEST_ID} printable characters.")
        elif len(name) >= 8 and redact(name) != name:
            self._fault(where, "holds a credential, and ids are shown. Choose another.")
        else:
            return name
        return ""

    def _misspelt(self, data: Mapping[str, JSON], required: tuple[str, ...], prefix: str) -> None:
        """Other keys are welcome, unless one looks like a field that is missing."""
        if missing := [field for field in required if field not in data]:
            for name in (str(name) for name in data if name not in _FIELDS):
                if hint := did_you_mean(name, missing):
                    self._fault(f"{prefix}{name:.60}", f"there is no such field.{hint}")

    def _expected(self, where: str, wanted: str, value: JSON) -> None:
        """Names the value's type and never quotes it: a refusal is kept as public evidence."""
        self._fault(
            where, "is required." if value is None else f"must be {wanted}, not {_a(value)}."
        )

    def _fault(self, where: str, message: str) -> None:
        self.problems.append(Problem(message, where))


def _is_read(name: str) -> bool:
    """By custom, a file such as CLAUDE.local.md is private."""
    return not (name.startswith(".") or ".local." in name or name in _SKIPPED_FOLDERS)


def _a(value: object) -> str:
    names = {str: "text", bool: "true or false", int: "a number", float: "a number"}
    names |= {list: "a list", dict: "an object", type(None): "null"}
    return names.get(type(value), f"a {type(value).__name__}")
