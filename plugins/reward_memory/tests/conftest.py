import subprocess
from pathlib import Path

import pytest
from loopx_reward_memory.ingestion import ingest_memory

from loopx_core import Actor, AddGoal, AddTodo, Role, Surface


@pytest.fixture
def ingest(kernel):
    """Stores a path, or texts by id as the corpus `c`. Returns what was written."""

    def store(data, corpus_id="c", **options):
        if isinstance(data, dict):
            data = [{"id": id, "content": text} for id, text in data.items()]
        result = ingest_memory(data, kernel=kernel, corpus_id=corpus_id, **options)
        return kernel.apply_transition(result.transition)

    return store


@pytest.fixture
def agent(kernel):
    return kernel.acting_as(Actor(Role.AGENT, "turn-7"))


@pytest.fixture
def brief(kernel):
    """Memory's part of the brief for a new todo of the goal `g`."""
    kernel.apply_transition(AddGoal("Make it work", id="g"))

    def text(title):
        (todo,) = kernel.apply_transition(AddTodo("g", title)).ids("todo.added")
        sections = kernel.project(Surface.BRIEF, "g", todo)
        return "\n".join(s.text for s in sections if s.capability == "reward_memory")

    return text


@pytest.fixture
def files_holding(project, loopx_home):
    """The files of the home and of `.loopx/` whose bytes hold a text."""

    def find(text):
        files = [*loopx_home.rglob("*"), *(project.root / ".loopx").rglob("*")]
        # Reading the store from this process would drop its locks, so grep does it.
        found = subprocess.run(
            ["grep", "-lF", text, *filter(Path.is_file, files)], capture_output=True, text=True
        )
        return sorted(Path(line).name for line in found.stdout.splitlines())

    return find
