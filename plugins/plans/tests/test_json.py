"""prd.json, Task Master, beads and GitHub issues."""

import json

import pytest
from loopx_plans.plan import Format
from loopx_plans.reading import parse_plan

from loopx_core import LoopXError


def read(document, tag=None):
    text = document if isinstance(document, str) else json.dumps(document, indent=2)
    return parse_plan(text, "plan", tag)


def lines(*issues):
    return "".join(json.dumps(issue, ensure_ascii=False) + "\n" for issue in issues)


def test_stories_are_ordered_by_priority_which_is_no_urgency():
    stories = [
        {"id": "C", "title": "c"},
        {"id": "B", "title": "b", "priority": 10, "dependencies": ["A"], "passes": "False"},
        {"id": "A", "title": "a", "priority": "2", "acceptance_criteria": ["x"], "passes": True},
    ]
    plan = read({"description": "Ship it", "stories": stories})
    assert (plan.format, plan.objective) == (Format.PRD, "Ship it")
    assert [(i.id, i.standing, i.after, i.criteria, i.priority) for i in plan.items] == [
        ("A", "done", (), ("x",), None),
        ("B", "open", ("A",), (), None),
        ("C", "open", (), (), None),
    ]


@pytest.mark.parametrize(
    ("story", "message"),
    [
        ({"id": "A"}, 'story 1: "title" is missing'),
        ({"id": {}, "title": "a"}, '"id" must be text, not an object'),
        ({"id": "A", "title": "a", "passes": "maybe"}, '"passes" must be true or false'),
        ({"id": "A", "title": "a", "priority": "soon"}, '"priority" must be'),
        ({"id": "A", "title": "a", "priority": float("nan")}, '"priority" must be'),
        ("A", "story 1: expected an object"),
    ],
)
def test_a_wrong_field_is_named_with_its_place(story, message):
    with pytest.raises(LoopXError, match=message):
        read({"userStories": [story]})


TASKS = [
    {"id": 1, "title": "a", "status": "completed", "subtasks": [{"id": 1, "title": "aa"}]},
    {
        "id": "2",
        "title": "b",
        "status": "In-Progress",
        "priority": "high",
        "testStrategy": "Run it",
        "dependencies": [1],
        "subtasks": [
            {"id": 1, "title": "ba", "status": "deferred"},
            {"id": 2, "title": "bb", "status": "qa", "priority": "low", "dependencies": [1, "1.1"]},
        ],
    },
]


@pytest.mark.parametrize("document", [{"tasks": TASKS}, {"master": {"tasks": TASKS}}])
def test_subtasks_get_full_ids_and_their_parents_priority(document):
    assert [(i.id, i.standing, i.priority, i.after) for i in read(document).items] == [
        ("1", "done", None, ()),
        ("1.1", "open", None, ()),
        ("2", "open", 1, ("1",)),
        ("2.1", "deferred", 1, ()),
        ("2.2", "held", 3, ("2.1", "1.1")),
    ]


def test_each_tag_is_a_plan_of_its_own():
    document = {"next": {"tasks": TASKS[:1]}, "master": {"tasks": TASKS}}
    assert len(read(document).items) == 5
    assert "next" in read(document).notes[0]
    assert (len(read(document, "next").items), read(document, "next").tag) == (2, "next")
    with pytest.raises(LoopXError, match=r"no tag 'nxt'.*next, master"):
        read(document, "nxt")
    with pytest.raises(LoopXError, match="--tag is for Task Master"):
        read("- [ ] a", "next")


def test_a_dotted_id_written_as_a_number_is_ambiguous():
    with pytest.raises(LoopXError, match="in quotes"):
        read('{"tasks": [{"id": 1, "title": "a", "dependencies": [4.10]}]}')


def test_only_blocking_links_between_live_beads_are_dependencies():
    kinds = {"b": "blocks", "w": "waits-for", "p": "parent-child", "r": "related"}
    links = [{"issue_id": "a", "depends_on_id": to, "type": kind} for to, kind in kinds.items()]
    condition = [{"depends_on_id": "a", "type": "conditional-blocks"}]
    first, second = read(
        lines(
            {"_type": "memory", "key": "k"},
            {"id": "t", "title": "t", "status": "tombstone"},
            {"id": "a", "title": "a", "priority": 0, "dependencies": links, "notes": "x\u2028y"},
            {"id": "c", "title": "c", "status": "open", "dependencies": condition},
        )
    ).items
    assert (first.after, first.parent, first.priority) == (("b", "w"), "p", 0)
    assert first.detail == "x\u2028y"
    assert (second.after, second.reason) == (("a",), "is to run only if a fails")


def test_one_bead_is_a_plan_and_a_broken_line_is_named():
    bead = lines({"id": "a", "title": "a", "status": "closed", "issue_type": "task"})
    assert read(bead).format is read(f"[{bead}]").format is Format.BEADS
    with pytest.raises(LoopXError, match="line 3"):
        read(bead + bead + '{"id": ')


def test_a_key_that_comes_twice_is_refused():
    with pytest.raises(LoopXError, match="'userStories' comes twice"):
        read('{"userStories": [{"id": "A", "title": "a"}], "userStories": []}')
    with pytest.raises(LoopXError, match=r"line 2.*'status' comes twice"):
        read(lines({"id": "a", "title": "a"}) + '{"id": "b", "status": "open", "status": "closed"}')


def test_github_issues_keep_state_and_labels():
    plan = read(
        [
            {"number": 9, "title": "a", "state": "OPEN", "labels": [{"name": "priority: high"}]},
            {"number": 8, "title": "b", "state": "CLOSED", "body": "- [ ] not a todo"},
            {"number": 7, "title": "c", "state": "CLOSED", "stateReason": "NOT_PLANNED"},
        ]
    )
    assert [(item.id, item.standing, item.priority, item.detail) for item in plan.items] == [
        ("9", "open", 1, "Labels: priority: high"),
        ("8", "done", None, "- [ ] not a todo"),
        ("7", "cancelled", None, ""),
    ]
    assert plan.notes == ()


def test_a_list_that_gh_may_have_cut_short_says_so():
    notes = read([{"number": number, "title": "a"} for number in range(30)]).notes
    assert "--limit" in notes[0]
    assert "taken as open" in notes[1]


@pytest.mark.parametrize("text", ["", "[]", "Just prose.", '{"name": "package"}'])
def test_what_is_no_plan_says_what_was_expected(text):
    with pytest.raises(LoopXError, match="Expected a Markdown checklist"):
        read(text)
