"""Reward memory: recall on LoCoMo, what reward is worth, and speed.

LoCoMo is by Maharana et al. (2024, arXiv:2402.17753), under CC BY-NC 4.0. Name parts to run only
those: `python -m benchmarks.reward_memory locomo reward speed overhead`.
"""

import json
import random
import re
import sqlite3
import statistics
import string
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from loopx_reward_memory import recall, remember, reward
from loopx_reward_memory.health import health_report
from loopx_reward_memory.ingestion import ingest_memory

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
from loopx_core import AddGoal, AddTodo, Configure, Kernel, Surface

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


PARTS = {"locomo": locomo, "reward": rewards, "speed": speed, "overhead": overhead}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
