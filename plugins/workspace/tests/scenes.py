"""A morning after: two projects with goals in every state, made by the real loop."""

from loopx_core import (
    AddGoal,
    AddTodo,
    Attachment,
    Card,
    Column,
    GoalState,
    Manifest,
    Metric,
    OpenGate,
    Receipt,
    Section,
    SetGoalState,
    Surface,
    Todo,
    TodoProposal,
    Usage,
    hookimpl,
    run,
)
from loopx_core.testing import TestProject

REFUND_TEST = """\
# Refunds never exceed what was paid.
refund=$(sh refund.sh 1999)
echo "refund of 19.99: got $refund, expected {0}"
test "$refund" = {0}
"""


class Scripted:
    """A provider that writes the files that each todo needs, and reports some usage."""

    manifest = Manifest(api_version=1, reports=("tokens", "cost"))

    def run(self, request):
        todo, number = request.todo, int(request.turn.rpartition("-")[2])
        files = {f"{todo.id}.py": f"def step():\n    return {number}\n"}
        if "refunds" in todo.title:
            files = {"refund.sh": "echo 2000\n", "tests/refund.sh": REFUND_TEST.format(2000)}
        elif "slow" in todo.title:
            files = {"notes.txt": f"Try {number}.\n"}
        for name, text in files.items():
            request.activity(f"Editing {name}")
            (request.workdir / name).write_text(text)
        tokens = 41_000 + 17_300 * (number * 7 % 5)
        summary = f"Changed `{next(iter(files))}`, and ran the tests."
        return Receipt(summary=summary, usage=Usage(tokens, round(tokens * 6e-6, 2)))


class Releases:
    """A capability with a board, a report section and a metric."""

    manifest = Manifest(api_version=1, summary="Tracks what ships in the next release.")

    @hookimpl
    def project(self, surface, state):
        if surface is Surface.BOARD:
            draft = Column("Draft", (Card("notes", "Release notes", "Two sections left."),), 3)
            review = Column("In review", (Card("guide", "Upgrade guide", gate="g1"),))
            return Section("Release 2.4", columns=(draft, review, Column("Shipped")))
        if surface is Surface.REPORT:
            return Section("Changelog", "- Checkout takes **saved cards**.")
        return Section("Releases", metrics=(Metric("drafts", 4),))


def add(kernel, objective, id, todos, **settings):
    """`todos` maps a title to the numbers of the earlier ones that it comes after, or to None."""
    kernel.apply_transition(
        AddGoal(objective, id=id, settings={"provider": "scripted", **settings})
    )
    ids = []
    for title, after in todos.items():
        ids.append(kernel.state().new_id(Todo))
        own = {} if after is None else {"check": f"test -f {ids[-1]}.py"}
        after = tuple(ids[n] for n in after or ())
        kernel.apply_transition(AddTodo(id, title, id=ids[-1], after=after, settings=own))


def morning(project, kernel, **options):
    kernel.register("scripted", Scripted(), "provider")
    project.commit({"refund.sh": "echo 1990\n", "tests/refund.sh": REFUND_TEST.format(1999)})
    other = TestProject(project.root.with_name("handbook"))
    with other.kernel() as handbook:
        handbook.register("scripted", Scripted(), "provider")
        add(
            handbook,
            "Rewrite the install guide",
            "install-guide",
            {"Shorten the quick start": None},
        )
        run(handbook, "install-guide", **options)

    add(kernel, "Speed up product search", "search", {"Find the slow query": ()}, max_turns=2)
    run(kernel, "search", **options)
    refunds = {"Round refunds to the cent": None}
    add(kernel, "Fix the rounding of refunds", "refunds", refunds, check="sh tests/refund.sh")
    run(kernel, "refunds", **options)
    checkout = {
        "Add a client for the payments API": (),
        "Rename the order states": None,
        "Store card tokens, not card numbers": (0,),
        "Retry a declined payment once": (0,),
        "Send receipts from the payment webhook": (1, 3),
        "Move saved cards to the new tokens": (2,),
        "Remove the old gateway": (0, 4, 5),
        "Log each payment's request id": (),
        "Update the checkout's help text": (),
    }
    objective = "Move checkout to the new payments API"
    add(kernel, objective, "checkout", checkout, check="true", max_turns=20, max_cost=5)
    for _ in range(4):
        run(kernel, "checkout", once=True, **options)
    add(kernel, "Upgrade to Python 3.13", "python", {"Replace removed modules": ()})
    plan = "## Order\n\n1. Copy the cards.\n2. Switch reads.\n\n```python\nmove(cards, 500)\n```"
    kernel.apply_transition(
        [
            SetGoalState("python", GoalState.PAUSED),
            OpenGate("Should expired cards be moved too?", todo="t7"),
            OpenGate(
                "Is this plan right?",
                kind="plan",
                goal="python",
                attachments=(Attachment("The plan", plan, "markdown"),),
                add_if_approved=(TodoProposal(title="Copy the cards", check="make test"),),
            ),
        ]
    )
    kernel.register("releases", Releases())
