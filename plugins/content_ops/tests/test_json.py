"""What the commands give a program. test_goal.py has list, show and verify."""

from .pages import PAGE, PNG


def test_the_commands_answer_in_json(owner):
    def content(*args, code=0):
        return owner.project.loopx("content", *args, "--json", code=code).json

    owner.set(folder="site")
    owner.write({"drafts/launch.md": PAGE, "drafts/img/a.png": PNG, "drafts/b.md": "# B\n\nTODO"})
    owner.write({"drafts/bad.md": "---\n"})
    problems = [(p["file"], p["line"], p["rule"]) for p in content("check", code=1)]
    assert problems == [("drafts/b.md", 3, "placeholder"), ("drafts/bad.md", 1, "unreadable")]
    added = content("add", code=1)
    assert (len(added["added"]), added["unchanged"], len(added["problems"])) == (2, 0, 1)
    assert content("diff", "launch")["files"] == [{"path": "img/a.png", "change": "added"}]
    [skipped], [asked] = content("skip", "b"), content("submit", "launch")
    assert (skipped["state"], asked["state"], asked["gate"]) == ("skipped", "review_ready", "g1")
    owner.answer()
    [row] = content("publish")
    assert (row["state"], row["location"]) == ("verified", "site/launch.md")
