"""Faults in a plan's graph, and the waits that it implies."""

from graphlib import TopologicalSorter

from hypothesis import given, settings, strategies as st
from loopx_plans.faults import sift
from loopx_plans.order import implied_waits, inherit
from loopx_plans.plan import Item, Standing


def item(id, *after, **fields):
    return Item(id, id, fields.pop("where", "line 1"), after=after, **fields)


def test_every_fault_is_named_and_the_rest_is_kept():
    kept, faults = sift(
        [
            item("a"),
            item("a", where="line 2"),
            item("b", "c"),
            item("c", "b"),
            item("self", "self"),
            item("d", "a", "b"),
            item("e", "gone", standing=Standing.DONE),
            item("f", "earlier"),
        ],
        known={"earlier"},
    )
    assert [fault.message for fault in faults] == [
        "a is used at line 1 and again at line 2",
        "b -> c -> b",
        "self -> self",
        "d (line 1) depends on b, which is in a cycle",
        "e (line 1) depends on gone, which is not in the plan",
    ]
    assert [(i.id, i.standing, i.after) for i in kept] == [
        ("a", "open", ()),
        ("d", "held", ("a",)),
        ("e", "done", ()),
        ("f", "open", ("earlier",)),
    ]


def test_a_long_ring_is_one_short_message():
    kept, (fault,) = sift([item(str(n), str((n + 1) % 20_000)) for n in range(20_000)])
    assert (kept, len(fault.ids)) == ([], 20_000)
    assert fault.message.endswith("9 -> (19,989 more) -> 19999 -> 0")


def test_a_stage_waits_for_the_last_one_that_has_work_left():
    items = [item("a", stage=1), item("b", stage=1), item("c", stage=2, standing=Standing.DONE)]
    assert implied_waits([*items, item("d", "a", stage=3)]) == {"d": ("b",)}


def test_waits_between_large_stages_grow_with_their_sum():
    waits = implied_waits([item(str(n), stage=n // 500) for n in range(1000)])
    assert len(waits["500"]) == 500
    assert {waits[str(n)] for n in range(501, 1000)} == {("500",)}


def test_a_child_waits_for_what_its_parent_does_and_the_parent_for_it():
    items = [item("a"), item("b", "a"), item("b1", parent="b"), item("b11", parent="b1")]
    assert implied_waits(items) == {"b": ("b1",), "b1": ("a", "b11"), "b11": ("a",)}


def test_what_is_part_of_deferred_work_is_deferred():
    items = [item("a", standing=Standing.DEFERRED), item("b", parent="a"), item("c", parent="b")]
    items.append(item("d", parent="a", standing=Standing.DONE))
    assert [i.standing for i in inherit(items)] == ["deferred"] * 3 + ["done"]


IDS = st.sampled_from("abcdefg")
SHAPES = st.tuples(st.lists(IDS, max_size=2, unique=True), st.none() | IDS, st.booleans())


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.dictionaries(IDS, SHAPES))
def test_no_plan_leaves_a_cycle_and_only_items_on_one_are_dropped(shapes):
    def reaches(start):
        seen = set(shapes[start][0])
        for _ in shapes:
            seen |= {far for near in seen if near in shapes for far in shapes[near][0]}
        return seen

    kept, _ = sift(
        [
            item(id, *after, parent=parent, stage=place if staged else None)
            for place, (id, (after, parent, staged)) in enumerate(shapes.items())
        ]
    )
    assert [i.id for i in kept] == [id for id in shapes if id not in reaches(id)]
    waits = implied_waits(inherit(kept))
    graph = {i.id: i.after + waits.get(i.id, ()) for i in kept}
    assert set(TopologicalSorter(graph).static_order()) == set(graph)
