"""Reward memory: recall on coding work and on LoCoMo, what reward is worth, and speed.

LoCoMo is by Maharana et al. (2024, arXiv:2402.17753), under CC BY-NC 4.0. Name parts to run only
those: `python -m benchmarks.reward_memory locomo reward speed overhead turn`. The part `coding`
needs a folder of clones: `python -m benchmarks.reward_memory coding FOLDER`.
"""

import json
import random
import re
import resource
import sqlite3
import statistics
import string
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import attrs
from loopx_reward_memory import cues, recall, remember, reward
from loopx_reward_memory.brief import Briefing
from loopx_reward_memory.health import health_report
from loopx_reward_memory.ingestion import ingest_memory
from loopx_reward_memory.lessons.failure import Failure
from loopx_reward_memory.lessons.learning import lesson_of
from loopx_reward_memory.memory import Memory
from loopx_reward_memory.task import task_of

from benchmarks.harness import (
    FLOOR,
    LOOPX,
    SHARED,
    command,
    figure,
    medians,
    scratch_project,
    timed,
)
from loopx_core import (
    AddGoal,
    AddTodo,
    Configure,
    FileChange,
    Kernel,
    PutRecord,
    Surface,
    Turn,
    git,
    run,
)

MODEL = "Xenova/all-MiniLM-L6-v2"
SEEDS = range(16)

Document = dict[str, Any]


def ingest(kernel: Kernel, corpus: str, documents: Sequence[Document]) -> None:
    """Store the documents, and index them."""
    result = ingest_memory({"corpus_id": corpus, "documents": documents}, kernel=kernel)
    kernel.apply_transition(result.transition)
    assert health_report(result)["pipeline"]["document_count"] == len(documents)


def bare_fts5(path: str, documents: Sequence[Document]) -> Callable[[str], list[str]]:
    """The baseline: one FTS5 table, every word of the query joined with OR, ordered by BM25."""
    db = sqlite3.connect(path)
    with db:
        db.execute("CREATE VIRTUAL TABLE t USING fts5 (text, tokenize = 'porter unicode61')")
        db.executemany("INSERT INTO t VALUES (?)", ((d["content"],) for d in documents))

    def ask(query: str) -> list[str]:
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query.lower()))
        sql = "SELECT rowid FROM t WHERE t MATCH ? ORDER BY bm25(t), rowid LIMIT 10"
        return [documents[row - 1]["id"] for (row,) in db.execute(sql, (words,))]

    return ask


def dialogue(conversation: dict[str, Any]) -> Iterator[Document]:
    sessions = sorted(int(name[8:]) for name in conversation if re.fullmatch(r"session_\d+", name))
    for session in sessions:
        for turn in conversation[f"session_{session}"]:
            caption = f" {turn['blip_caption']}" if turn.get("blip_caption") else ""
            yield {
                "id": turn["dia_id"],
                "content": f"{turn['speaker']}: {turn['text']}{caption}",
                "metadata": {"date": conversation[f"session_{session}_date_time"]},
            }


def locomo() -> None:
    samples = json.loads((SHARED / "data/locomo/locomo5.json").read_text("utf-8"))
    with scratch_project() as project, project.kernel() as kernel:
        questions, baselines = [], {}
        for sample in samples:
            corpus, turns = sample["sample_id"], list(dialogue(sample["conversation"]))
            ingest(kernel, corpus, turns)
            baselines[corpus], ids = bare_fts5(":memory:", turns), {turn["id"] for turn in turns}
            for qa in sample["qa"]:
                evidence = ids.intersection(re.split(r"[,;\s]+", " ".join(qa["evidence"])))
                if qa["category"] <= 4 and evidence:
                    questions.append((corpus, qa["question"], evidence))

        def score(name: str, ask: Callable[[str, str], list[str]], target: float | None) -> None:
            shares: dict[str, list[float]] = {corpus: [] for corpus in baselines}
            for corpus, question, evidence in questions:
                shares[corpus].append(len(evidence & set(ask(corpus, question))) / len(evidence))
            each = " ".join(f"{statistics.mean(s):.2f}" for s in shares.values())
            mean = sum(map(sum, shares.values())) / len(questions)
            note = f"{len(questions)} questions; by conversation {each}"
            figure(f"LoCoMo recall@10, {name}", mean, at_least=target, unit="", note=note)

        def ours(corpus: str, question: str) -> list[str]:
            return [hit.id for hit in recall(kernel, question, corpus_id=corpus, limit=10)]

        score("plain BM25", lambda corpus, question: baselines[corpus](question), None)
        score("no model", ours, 0.75)
        kernel.apply_transition(Configure({"reward_memory.model": MODEL}))
        score(f"with {MODEL}", ours, 0.82)


def helpful_shares(seed: int, places: int, turns: int) -> tuple[float, float]:
    """The share of helpful lessons in a brief with so many places, before and after the turns.

    Six helpful and six misleading lessons match the query equally. A turn passes with a chance of
    20% if none in its brief is helpful, rising to 80% if all are, and rewards them all alike.
    """
    chance = random.Random(seed)
    with scratch_project() as project, project.kernel() as kernel:
        ids = [remember(kernel, f"To deploy the service, follow step {n}") for n in range(10, 22)]
        helpful, shares = set(chance.sample(ids, 6)), []
        for _ in range(turns + 1):
            best = [hit.id for hit in recall(kernel, "deploy the service", limit=places)]
            shares.append(len(helpful.intersection(best)) / places)
            passed = chance.random() < 0.2 + 0.6 * shares[-1]
            for id in best:
                reward(kernel, id, helped=passed)
        return shares[0], shares[-1]


def rewards() -> None:
    for places, turns in ((1, 20), (3, 60)):
        before, after = zip(*(helpful_shares(seed, places, turns) for seed in SEEDS), strict=True)
        name = f"Helpful share of a brief's {places} of 12 lessons, after {turns} turns"
        note = f"{statistics.mean(before):.2f} before reward; {len(SEEDS)} seeds"
        figure(name, statistics.mean(after), unit="", note=note)


def prose(seed: int) -> Callable[[int], str]:
    """Texts of so many words, drawn from 30,000 made-up ones by Zipf's law. None is a stop word."""
    chance = random.Random(seed)
    words = ["".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    return lambda length: " ".join(chance.choices(words, cum_weights=weights, k=length))


def speed() -> None:
    text = prose(1)
    documents = [{"id": f"d{n}", "content": text(25)} for n in range(100_000)]
    with scratch_project() as project, project.kernel() as kernel:
        small = timed(lambda: ingest(kernel, "small", documents[:10_000]))
    with scratch_project() as project, project.kernel() as kernel:
        large = timed(lambda: ingest(kernel, "large", documents))
        name = "Ingestion: time for each of 100,000 documents / of 10,000"
        figure(name, large / small / 10, at_most=1.5, note=f"{large:.1f} s in all")
        bare = bare_fts5(str(project.outside / "bare.db"), documents)
        queries = [text(6) for _ in range(12)]
        ours, theirs = medians(
            lambda: [recall(kernel, query, corpus_id="large") for query in queries],
            lambda: [bare(query) for query in queries],
            rounds=3,
        )
        note = f"{ours / len(queries) * 1000:.0f} ms each"
        figure(
            "Recall among 100,000 documents / a bare FTS5 query",
            ours / theirs,
            at_most=3,
            note=note,
        )


def overhead() -> None:
    """What a write and a turn pay. Every lesson shares words with the todo: the worst case."""
    text = prose(2)
    with scratch_project() as few, scratch_project() as many:
        few.commit({"loopx.toml": 'project_id = "few"\n'})
        briefs = []
        for project, lessons in ((few, 1000), (many, 10_000)):
            kernel = project.kernel()
            kernel.apply_transition([AddGoal("Ship", id="g"), AddTodo("g", "Parse invoice dates")])
            ingest(
                kernel,
                "history",
                [{"id": n, "content": f"Invoice dates {text(25)}"} for n in range(lessons)],
            )
            assert kernel.project(Surface.BRIEF, "g", "t1")
            briefs.append(lambda kernel=kernel: kernel.project(Surface.BRIEF, "g", "t1"))
        short, long = medians(*briefs, rounds=31)
        name = "Memory's part of a brief with 10,000 memories / with 1,000"
        figure(name, long / short, at_most=1.5, note=f"{long * 1000:.1f} ms")
        kernel.apply_transition(
            AddGoal("Rest", id="off", settings={"plugins.reward_memory": False})
        )
        floor, on, off = medians(
            command(*FLOOR),
            command(LOOPX, "todo", "add", "One more", "--goal", "g"),
            command(LOOPX, "todo", "add", "One more", "--goal", "off"),
        )
        name = "loopx todo add, with memory on / the start-up floor"
        figure(name, on / floor, at_most=1.5, note=f"{off / floor:.2f}x with it off")


def lessons_into(kernel: Kernel, lessons: Sequence[Memory]) -> None:
    records = [PutRecord(lesson.key, lesson) for lesson in lessons]
    kernel.for_capability("reward_memory").apply_transition(records)


def made_up_turn(id: str, files: Sequence[FileChange], summary: str = "") -> Turn:
    fixed = {"goal": "past", "todo": id, "agent": "", "token": "", "started_at": 0}
    return Turn(id=id, files=tuple(files), summary=summary, **fixed)


def cpu_time(action: Callable[[], object]) -> float:
    """Of this process and its children. A small difference of two waits would be only noise."""

    def spent() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = spent()
    action()
    return spent() - before


def turn_cost() -> None:
    """Whole turns with memory on and off, among 100,000 lessons, in one process as in `run`."""
    text, chance = prose(3), random.Random(3)
    with scratch_project() as project, project.kernel() as kernel:
        project.commit({f"src/m{n}.py": "" for n in range(500)})
        lessons = []
        for n in range(100_000):
            turn = made_up_turn(f"x{n}", [FileChange(f"src/m{chance.randrange(500)}.py")])
            failure = Failure(text(8), "true", (f"tests/test_{n % 500}.py::test_{text(1)}",))
            lessons.append(attrs.evolve(lesson_of(text(6), "", turn, failure), id=f"m{n}"))
        lessons_into(kernel, lessons)
        for _ in range(10):
            remember(kernel, f"Never {text(6)}", kind="policy")
        recall(kernel, "index")
        rounds = 21
        for id in ("on", "off"):
            command_ = "echo $LOOPX_TODO >> src/m1.py"
            settings = {"command": command_, "check": "true", "plugins.reward_memory": id == "on"}
            todos = [AddTodo(id, f"{text(10)} in src/m{n}.py") for n in range(rounds + 2)]
            kernel.apply_transition([AddGoal(text(8), id=id, settings=settings), *todos])
            run(kernel, id, once=True)
        sides = [command(*FLOOR), *(partial(run, kernel, id, once=True) for id in ("on", "off"))]
        times = [[cpu_time(side) for side in sides] for _ in range(rounds)]
        floor, on, off = map(statistics.median, zip(*times, strict=True))
        used = kernel.state().turns("on")[0].used["reward_memory"]
        assert any(key.startswith("lesson/") for key in used)
        name = "What memory adds to a turn, among 100,000 lessons / the floor (CPU)"
        figure(name, (on - off) / floor, at_most=0.2, note=f"{(on - off) * 1000:.0f} ms")


@attrs.frozen
class Commit:
    id: str
    at: int
    subject: str
    body: str
    files: tuple[FileChange, ...]


REFERENCE = re.compile(r"https?://\S+|\(?#\d+\)?|\b(?=\w*\d)[0-9a-f]{7,40}\b")
TRAILER = re.compile(r"(?mi)^[\w-]+-by:.*")
SOURCE = (".py", ".go", ".js", ".ts", ".rs")


def history(clone: Path) -> list[Commit]:
    """Newest first, without merges, robots, reverts, and commits that change no source."""
    log = git(
        "log",
        "--no-merges",
        "--numstat",
        "--no-renames",
        "--format=%x01%H%x02%at%x02%an%x02%s%x02%b%x02",
        cwd=clone,
    )
    commits = {}
    for entry in log.encode(errors="replace").decode().split("\x01")[1:]:
        id, at, author, subject, body, stat = entry.split("\x02")
        rows = (line.replace("-\t", "0\t").split("\t") for line in stat.strip().splitlines())
        files = tuple(FileChange(path, int(added), int(removed)) for added, removed, path in rows)
        if "[bot]" in author or re.search(r"(?i)revert|cherry.pick|backport", subject + body):
            continue
        if any(file.path.endswith(SOURCE) for file in files):
            commits[plain(subject)] = Commit(id, int(at), subject, TRAILER.sub("", body), files)
    return sorted(commits.values(), key=lambda commit: -commit.at)


def plain(text: str) -> str:
    return " ".join(REFERENCE.sub(" ", text).split())


def citations(commits: Sequence[Commit]) -> list[tuple[Commit, Commit]]:
    """Each commit whose message names exactly one that is over a day older, with that one.

    It may name it by its hash, or by the number of an issue or pull request that it carries.
    """
    named: dict[str, list[Commit]] = {}
    pairs = []
    for commit in reversed(commits):
        message = f"{commit.subject}\n{commit.body}"
        numbers = set(re.findall(r"(?:(?<![\w/])#|/(?:pull|issues)/)(\d{2,})", message))
        hashes = re.findall(r"\b([0-9a-f]{7})[0-9a-f]*\b", message)
        cited = {old for name in (*numbers, *hashes) for old in named.get(name, ())}
        if (
            len(cited) == 1
            and (old := cited.pop()).at < commit.at - 86400
            and plain(commit.subject)
        ):
            pairs.append((commit, old))
        for name in (*numbers, commit.id[:7]):
            named.setdefault(name, []).append(commit)
    earlier = {old for _, old in pairs}
    return [pair for pair in reversed(pairs) if pair[0] not in earlier][:150]


def as_lesson(commit: Commit) -> Memory:
    """A history has no failures, so the lesson has only a task, its files and an account."""
    turn, title = (
        made_up_turn(commit.id[:7], commit.files, plain(commit.body)),
        plain(commit.subject),
    )
    lesson = lesson_of(title, title, turn, Failure("The check failed."))
    files = tuple(map(cues.Cue.FILE.of, cues.Cue.FILE.among(lesson.cues)))
    return attrs.evolve(lesson, id=f"m{commit.id[:10]}", cues=files)


def found_in(clone: Path) -> list[tuple[bool, bool, bool, bool]]:
    """For each case: in the first brief, by BM25, in the brief after a failed check, by BM25."""
    commits = history(clone)
    cases = citations(commits)
    later, cited = {new for new, _ in cases}, dict.fromkeys(old for _, old in cases)
    others = [commit for commit in commits if commit not in later and commit not in cited]
    pool = sorted([*cited, *others][:1001], key=lambda commit: commit.at)
    lessons = {commit: as_lesson(commit) for commit in pool}
    print(f"  {clone.name}: {len(cases)} cases among {len(pool):,} lessons")
    bm25 = bare_fts5(
        ":memory:",
        [{"id": m.key, "content": " ".join([m.text, *m.cues])} for m in lessons.values()],
    )
    found = []
    with scratch_project() as project, project.kernel() as kernel:
        for path in {file.path for commit in pool for file in commit.files}:
            with suppress(OSError):  # No lesson may fade for lack of its files.
                project.write({path: ""})
        lessons_into(kernel, list(lessons.values()))
        for n, (new, old) in enumerate(cases):
            title, goal, key = plain(new.subject), f"g{n}", lessons[old].key
            todo = AddTodo(goal, title, id=f"t{n}", detail=plain(new.body))
            kernel.apply_transition([AddGoal(title, id=goal), todo])
            state = kernel.for_capability("reward_memory").state()
            first = task_of(state, goal, todo.id)
            touched = cues.of_changes(made_up_turn("", new.files))
            row = []
            for task in (first, attrs.evolve(first, cues=(*touched, *first.cues))):
                row.append(any(key in section.used for section in Briefing(state, task).sections))
                row.append(key in bm25(" ".join([task.text, *task.cues]))[:5])
            found.append(tuple(row))
    return found


def coding(folder: Path) -> None:
    """The lesson that matters is the earlier commit that a real commit's own message cites.

    The later commit's message, without its references, is the todo. After a failed check, its
    files are known too. BM25 gets the same text and paths, and all five places of a brief.
    """
    for part, names in (("tuned on", TUNED_ON), ("held out", HELD_OUT)):
        rows = [
            row for name in names if (folder / name).exists() for row in found_in(folder / name)
        ]
        if not rows:
            print(f"  No clone of {', '.join(names)} is in {folder}.")
            continue
        first, first_bm25, again, again_bm25 = map(statistics.mean, zip(*rows, strict=True))
        for when, ours, theirs in (
            ("first brief", first, first_bm25),
            ("after a failed check", again, again_bm25),
        ):
            note = f"BM25: {theirs:.2f}; {len(rows)} cases"
            figure(
                f"The lesson that matters, {part}, {when}", ours, at_least=0.8, unit="", note=note
            )


TUNED_ON, HELD_OUT = ("click", "pytest", "gin"), ("fastify", "express", "ripgrep")
PARTS = {
    "locomo": locomo,
    "reward": rewards,
    "speed": speed,
    "overhead": overhead,
    "turn": turn_cost,
}

if __name__ == "__main__":
    if sys.argv[1:2] == ["coding"]:
        coding(Path(sys.argv[2]).resolve())
    else:
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
