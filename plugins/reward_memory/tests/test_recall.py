import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given, strategies as st
from loopx_reward_memory import forget, recall, remember, reward
from loopx_reward_memory.ingestion import ingest_memory

from loopx_core import AddGoal, Kernel, LoopXError, PutRecord, Refused
from loopx_core.testing import TestProject, wait_until

TEXTS = {
    "zh": "部署之前必须先运行数据库迁移，猫不在此列。",
    "ja": "タイムアウトの設定を変更してからサーバーを再起動します。",
    "camel": "Call parseHTTPResponse before anything else.",
    "snake": "See loopx.store.read_config_file() for it.",
    "prose": "The café was retrying its connections.",
    "log": "\x1b[31mSegfault\x1b[0m\0",
    "stop": "To be or not to be",
}


def ids(kernel, query, **options):
    return [hit.id for hit in recall(kernel, query, **options)]


QUERIES = [
    ("数据库迁移", "zh"),
    ("如何部署？", "zh"),
    ("猫", "zh"),
    ("タイムアウト", "ja"),
    ("ｻｰﾊﾞｰの再起動", "ja"),
    ("parseHTTPResponse", "camel"),
    ("http response", "camel"),
    ("readConfigFile", "snake"),
    ("config", "snake"),
    ("CAFE", "prose"),
    ("retried connection", "prose"),
    ("segfault", "log"),
    ("to be", "stop"),
]


def test_recall_finds_words_identifiers_and_unspaced_text(kernel, ingest):
    ingest(TEXTS)
    assert [(query, *ids(kernel, query)) for query, _ in QUERIES] == QUERIES


def test_a_query_is_text_whatever_it_holds(kernel, ingest):
    ingest({"hit": "zebra crossing", "other": "quagga"})

    @given(st.lists(st.sampled_from([*"\"'*^():-+{}\0\ud800_", "AND", "NOT", "NEAR", "body:"])))
    @example(["x" * 100_000])
    def check(noise):
        assert ids(kernel, "zebra " + " ".join(noise)) == ["hit"]
        assert ids(kernel, "".join(noise)) == []

    check()


def test_metadata_and_neighbours_count(kernel, ingest):
    ingest(
        [
            {"id": "far", "content": "The port changed"},
            *({"id": n, "content": "filler"} for n in range(3)),
            {"id": "question", "content": "What about the database?"},
            {"id": "near", "content": "The port changed", "metadata": {"tags": ["March"]}},
        ]
    )
    order = ids(kernel, "database port")
    assert order.index("near") < order.index("far")
    assert ids(kernel, "march") == ["near"]


def test_recall_narrows_by_corpus_kind_and_limit(kernel, ingest):
    ingest({"a": "otter", "b": "otter and more words"}, "one")
    ingest({"a": "otter"}, "two")
    lesson = remember(kernel, "otter")
    assert [hit.corpus_id for hit in recall(kernel, "otter", corpus_id="two")] == ["two"]
    assert ids(kernel, "otter", kind="lesson") == [lesson]
    assert ids(kernel, "otter", corpus_id="one", limit=1) == ["a"]
    assert ids(kernel, "otter", corpus_id="absent") == []
    with pytest.raises(LoopXError, match="Name one: one, two"):
        reward(kernel, "a")


def test_only_the_users_memory_reaches_another_project_and_a_goals_no_other_goal(kernel, tmp_path):
    kernel.apply_transition([AddGoal("One", id="one"), AddGoal("Two", id="two")])
    mine = remember(kernel, "badger", scope="user")
    ours = remember(kernel, "badger")
    goals = remember(kernel, "badger", goal="one")
    assert set(ids(kernel, "badger", goal="one")) == {mine, ours, goals}
    assert set(ids(kernel, "badger", goal="two")) == {mine, ours}
    other = TestProject(tmp_path / "other")
    other.commit({"loopx.toml": 'project_id = "other"'})
    assert ids(other.kernel(), "badger") == [mine]


def test_working_context_expires_and_can_be_renewed(kernel):
    id = remember(kernel, "Staging is down", kind="context", expires=0.2)
    wait_until(lambda: not recall(kernel, "staging"))
    assert remember(kernel, "Staging is down", kind="context") == id
    assert ids(kernel, "staging") == [id]


def test_reward_reorders_equal_matches_once_for_each_key(kernel):
    first, second, third = (remember(kernel, f"deploy with {n}") for n in ("aa", "bb", "cc"))
    assert ids(kernel, "deploy") == [first, second, third]
    reward(kernel, first, helped=False)
    reward(kernel, third, key="once")
    scores = [hit.score for hit in recall(kernel, "deploy")]
    reward(kernel, third, key="once")
    assert ids(kernel, "deploy") == [third, second, first]
    assert [hit.score for hit in recall(kernel, "deploy")] == scores


def test_a_lost_or_damaged_index_is_rebuilt_with_its_rewards(kernel, ingest, loopx_home):
    ingest({"a": "lynx", "b": "lynx"})
    reward(kernel, "b")
    ingest({"b": "Lynx"})
    before = recall(kernel, "lynx")
    assert before[0].id == "b"
    (index,) = loopx_home.glob("plugins/reward_memory/*")
    for damage in (None, b"", b"not a database" * 500):
        index.unlink() if damage is None else index.write_bytes(damage)
        assert recall(kernel, "lynx") == before


def test_an_index_of_another_store_is_not_trusted(project, kernel, tmp_path):
    remember(kernel, "marten")
    assert recall(kernel, "marten")
    other = Kernel.open(store=f"sqlite://{tmp_path}/other.db")
    stoat = remember(other, "stoat")
    assert ids(other, "marten stoat") == [stoat]


def test_threads_share_the_index(kernel):
    def learn(n):
        id = remember(kernel, f"ferret n{n}")
        found = ids(kernel, f"n{n}") == [id]
        if n % 2:
            forget(kernel, id)
        return found

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(learn, range(18)))
    assert len(recall(kernel, "ferret", limit=50)) == 9


def test_memory_survives_a_move_of_the_project(project, kernel, ingest, tmp_path):
    ingest(project.root / "README.md")
    kernel.refresh_files()
    moved = shutil.copytree(project.root, tmp_path / "moved")
    there = Kernel.open(moved)
    again = ingest_memory(moved / "README.md", kernel=there, corpus_id="c")
    assert there.apply_transition(again.transition).evidence == []


BAD_MEMORIES = [
    (" ", {}, "cannot be empty"),
    ("x" * 4001, {}, "at most 4,000"),
    ("\ud800", {}, "not valid Unicode"),
    ("x", {"kind": "rule"}, "one of policy, correction"),
    ("x", {"kind": "document"}, "are ingested"),
    ("x", {"scope": "goal"}, "Name the goal"),
    ("x", {"goal": "absent"}, "no goal 'absent'"),
    ("x", {"expires": -1}, "in the future"),
]


def test_a_bad_memory_is_refused(kernel):
    for text, options, message in BAD_MEMORIES:
        with pytest.raises(Refused, match=message):
            remember(kernel, text, **options)


def test_an_agent_adds_lessons_under_its_own_name_and_nothing_more(kernel, agent):
    id = remember(agent, "vole", source="owner")
    assert [(hit.id, hit.source) for hit in recall(agent, "vole")] == [(id, "agent:turn-7")]
    for refused in (
        lambda: remember(agent, "x", kind="policy"),
        lambda: remember(agent, "x", kind="preference"),
        lambda: remember(agent, "x", scope="user"),
        lambda: reward(agent, id),
        lambda: agent.for_capability("reward_memory").apply_transition(PutRecord("policy/m1", {})),
        lambda: forget(agent, id),
        lambda: agent.apply_transition(ingest_memory([{"id": 1, "content": "x"}]).transition),
    ):
        with pytest.raises(Refused, match="owner"):
            refused()
    assert ids(kernel, "x vole") == [id]


def test_an_agent_cannot_expire_a_lesson_by_repeating_it(kernel, agent):
    remember(kernel, "shrew", source="a review")
    remember(agent, "shrew", expires=1e-6)
    assert [hit.source for hit in recall(kernel, "shrew")] == ["a review"]
