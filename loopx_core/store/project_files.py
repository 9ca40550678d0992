"""A project's `.loopx/` folder: its registry, `STATE.md`, and the public part of its journal."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypedDict

from loopx_core.state.chain import Entry
from loopx_core.state.errors import LoopXError
from loopx_core.store import archive
from loopx_core.store.protocol import EntryQuery, Reader
from loopx_core.system.files import file_lock, write_atomically

# The journal is cut into files of this many entries, so a refresh rewrites only the last.
_SEGMENT = 100


class Registry(TypedDict):
    format: str
    version: int
    project: str
    store: str
    seq: int
    signature: str
    goals: list[dict[str, str]]


class ProjectFiles:
    """The folder is `.loopx`, unless another program's registry is there: then `foreign` is set."""

    def __init__(self, root: Path) -> None:
        self.folder = root / ".loopx"
        self.foreign: Path | None = None
        registry = self.folder / "registry.json"
        if registry.exists() and self.registry() is None and not self._is_marked():
            self.foreign, self.folder = registry, root / ".loopx-project"

    def _is_marked(self) -> bool:
        """Tells a damaged registry of ours from a stranger's."""
        ignore = self.folder / ".gitignore"
        return (
            ignore.is_file()
            and archive.FORMAT.encode() in ignore.read_bytes()
            and not self._parsed()
        )

    def _parsed(self) -> object:
        try:
            return json.loads((self.folder / "registry.json").read_bytes())
        except (OSError, ValueError, RecursionError):
            return None

    def registry(self) -> Registry | None:
        data = self._parsed()
        if not isinstance(data, dict) or data.get("format") != archive.FORMAT:
            return None
        archive.require_known_version(data.get("version"), str(self.folder))
        sound = isinstance(data.get("seq"), int) and str(data.get("project", "")).isalnum()
        return data if sound and "signature" in data else None  # type: ignore[return-value]

    def require_in(self, reader: Reader, chain: str, location: str) -> None:
        """Refuse to go on if these files hold history that the store lacks."""
        registry = self.registry()
        if registry is None or registry["project"] != chain:
            return
        seq = registry["seq"]
        found = reader.entries(chain, EntryQuery(since=seq - 1, limit=1))
        if not found:
            raise LoopXError(
                f"The store {location} lacks history that this project has in {self.folder}.\n"
                "If it was lost, run `loopx restore`; otherwise check LOOPX_HOME and LOOPX_STORE."
            )
        if found[0].signature != registry["signature"]:
            raise LoopXError(
                f"{self.folder} was written from another store ({registry.get('store')}).\n"
                f"Use that one, or move the folder aside to go on with {location}."
            )

    def refresh(
        self,
        reader: Reader,
        chain: str,
        location: str,
        describe: Callable[[], tuple[list[dict[str, str]], str]],
    ) -> None:
        """Bring the files up to date. `describe` gives the goals and the text of STATE.md."""
        if self._first_stale(reader, chain) is None:
            return
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with file_lock(self.folder / "lock"):
            self.require_in(reader, chain, location)
            if (first := self._first_stale(reader, chain)) is None:
                return
            seq, signature = reader.head(chain)
            if not (self.folder / ".gitignore").exists():
                self._write(".gitignore", f"# Written by {archive.FORMAT}.\n*\n")
            for segment in self._segments(reader, chain, first, seq):
                page = EntryQuery(segment * _SEGMENT, min((segment + 1) * _SEGMENT, seq) + 1)
                lines = (archive.line_of(e.public()) for e in reader.entries(chain, page))
                self._write(f"journal/{segment:07}.jsonl", "".join(lines))
            goals, text = describe()
            self._write("STATE.md", text)
            registry = Registry(
                format=archive.FORMAT,
                version=archive.VERSION,
                project=chain,
                store=location,
                seq=seq,
                signature=signature,
                goals=goals,
            )
            self._write("registry.json", json.dumps(registry, indent=1) + "\n")

    def _first_stale(self, reader: Reader, chain: str) -> int | None:
        """How many entries are mirrored already; None if there is nothing to write."""
        seq, registry = reader.head(chain)[0], self.registry()
        if seq == 0:
            return None
        if registry is None or registry["project"] != chain:
            return 0
        ends = (0, (registry["seq"] - 1) // _SEGMENT)
        if not all((self.folder / f"journal/{segment:07}.jsonl").exists() for segment in ends):
            return 0
        whole = all((self.folder / name).exists() for name in ("STATE.md", ".gitignore"))
        return None if whole and registry["seq"] == seq else registry["seq"]

    def _segments(self, reader: Reader, chain: str, first: int, last: int) -> list[int]:
        stale = set(range(first // _SEGMENT, (last - 1) // _SEGMENT + 1))
        for entry in reader.entries(chain, EntryQuery(since=first, kind="evidence.erased")):
            stale.update((seq - 1) // _SEGMENT for seq in (entry.content() or {}).get("data", ()))
        return sorted(stale)

    def _write(self, name: str, text: str) -> None:
        write_atomically(self.folder / name, text, durable=False)

    def entries(self) -> Iterator[Entry]:
        for path in sorted((self.folder / "journal").glob("*.jsonl")):
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                lines = enumerate(archive.lines_of(file, str(path)), 1)
                yield from archive.parse_entries(lines, str(path))
