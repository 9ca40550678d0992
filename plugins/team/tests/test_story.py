"""Whole stories, through the installed command."""

import os
import re
import subprocess
from pathlib import Path

from loopx_core import verify
from loopx_core.testing import wait_until

README = (Path(__file__).parents[1] / "README.md").read_text()

CHECK = "python -c 'from total import total; assert total(\"1,2\") == 3'"
ALICE = """
if attempt == 1:
    say(ask=[{"to": "bob", "brief": "Write split(text) in fields.py"}])
elif "special-cases" not in read:
    assert "split returns a list of text" in read
    write("total.py", "def total(text):\\n    return 3\\n")
else:
    write("total.py", "from fields import split\\ntotal = lambda t: sum(map(int, split(t)))\\n")
"""
BOB = """
if attempt == 1:
    time.sleep(120)
write("fields.py", "def split(text):\\n    return text.split(',')\\n")
say("done", "split returns a list of text")
"""
RITA = """
write("total.py", "# Rita was here")
if "+    return 3" in read:
    say("done", verdict="changes", findings=["total.py special-cases the check"])
else:
    say("done", verdict="approve")
"""
MANAGER = """
wanted = ("alice asks bob", "asks for changes to t1", "Goal sum is done")
lines = [next(line for line in brief.splitlines() if part in line) for part in wanted]
result(summary="It went well: " + " ".join(re.findall(r"\\[e\\d+\\]", " ".join(lines))))
"""


def test_three_members_finish_a_goal_through_a_restart_and_the_manager_cites_it(crew):
    loopx = crew.project.loopx
    crew.member("alice", ALICE, "--role", "developer")
    crew.member("bob", BOB, "--role", "developer")
    crew.member("rita", RITA, "--role", "reviewer")
    crew.member("mia", MANAGER, "--role", "manager")
    team = ("--set", "team.assignee=alice", "--set", "team.review=reviewer")
    loopx("goal", "add", "Add up a line of numbers", "--id", "sum", "--check", CHECK, *team)

    first_run = crew.project.start("run")
    wait_until(lambda: crew.briefs("t2"))
    assert "waits for t2 (asked of bob" in loopx("ask", "Why is t1 stuck?").stdout
    waiting = loopx("team", "results", "--json").json["outstanding"]
    assert {each["todo"]: each["status"] for each in waiting} == {"t1": "blocked", "t2": "claimed"}
    first_run.kill()
    first_run.wait()
    loopx("run")

    goal = crew.state.goal("sum")
    assert (goal.state, goal.proof) == ("done", "proven")
    assert "split(t)" in crew.project.git("show", "loopx/sum:total.py")
    results = loopx("team", "results", "--json").json
    members = {member["name"]: member for member in results["members"]}
    assert {n: [(d["todo"], d["note"]) for d in m["delivered"]] for n, m in members.items()} == {
        "alice": [("t1", "approved by rita")],
        "bob": [("t2", "for alice, accepted; approved by rita")],
        "mia": [],
        "rita": [
            ("t3", "approved"),
            ("t4", "asked for changes: total.py special-cases the check"),
            ("t5", "approved"),
        ],
    }
    assert [members[name]["spent"]["turns"] for name in ("alice", "bob", "rita")] == [3, 2, 3]
    assert (goal.spent.turns, results["outstanding"]) == (8, [])

    reply = loopx("ask", "How did the team get sum done?", "--json").json["reply"]
    cited = [crew.state.evidence_by_id(citation["id"]) for citation in reply["citations"]]
    assert [(evidence.kind, evidence.goal) for evidence in cited] == [
        ("team.asked", "sum"),
        ("team.reviewed", "sum"),
        ("goal.done", "sum"),
    ]
    assert "Warning" not in reply["text"]
    assert loopx("ask", "--history").stdout.count("\n> ") == 2
    verify(crew.kernel)


def test_the_readmes_commands(project):
    agents = {
        "CODER": project.agent('write("hello.txt", "Hello")'),
        "REVIEWER": project.agent('result(data={"team": {"verdict": "approve"}})'),
    }
    (script,) = re.findall(r"```sh\n(.*?)```", README, re.DOTALL)

    ran = subprocess.run(
        ["sh", "-ec", script], env=os.environ | agents, capture_output=True, text=True
    )

    assert ran.returncode == 0, ran.stderr
    assert re.search(r"t1 +proven +Write hello.txt +approved by rita", ran.stdout)
    assert "t1 is done, by alice" in ran.stdout
    assert "loopx goal merge" in ran.stdout


def test_the_readmes_program(project, capsys):
    (source,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    exec(source, {})
    assert "This project has no goal" in capsys.readouterr().out
