import pytest
from loopx_reward_memory import recall, remember
from loopx_reward_memory.rules.items import items_of
from loopx_reward_memory.rules.sharing import import_rules

from loopx_core import AddGoal, Manifest, Outcome, Receipt, run

GUIDE = """\
# Shop

A web shop.

## Layout

- `src/`: the code

## Conventions

- Money is in cents,
  as integers.
- Never log tokens.

Never:

* edit generated files

<!-- Always ignore this. -->

```sh
# never run this
```
"""
RULES = ["Money is in cents, as integers.", "Never log tokens.", "Never: edit generated files"]


def rules(project):
    return [row["text"] for row in project.loopx("memory", "policies", "--json").json]


def text(project, name="AGENTS.md"):
    return (project.root / name).read_bytes().decode()


@pytest.mark.parametrize("saved", [GUIDE, "\ufeff" + GUIDE.replace("\n", "\r\n")])
def test_import_takes_the_rules_once(project, saved):
    project.write({"AGENTS.md": saved})
    first, second = (project.loopx("memory", "import", "--json").json for _ in range(2))
    assert (first["added"], first["others"], second["added"]) == (RULES, 2, [])
    assert rules(project) == RULES


@pytest.mark.parametrize(
    ("saved", "taken"),
    [
        ("## What NOT to do\n- Use `any`", ["Do not: Use `any`"]),
        ("## Anti-patterns\n### Types\n- Use `any`", ["Do not: Use `any`"]),
        ("## Don’t\n- Use a\n\n```\na\n```\n* Use b", ["Do not: Use a", "Do not: Use b"]),
        ("**Don't**\n- Use a\n\n**Do**\n- Use b", ["Do not: Use a", "Use b"]),
        ("## Things to avoid\n- Never log tokens", ["Never log tokens"]),
        ("## Do's and don'ts\n- Use tabs", ["Use tabs"]),
        ("## Avoid flaky tests\n- Use a fake clock", ["Use a fake clock"]),
        ("## Code style\n### Python\n- Four spaces\n## Layout\n- `src/`", ["Four spaces"]),
        ("# Repository Guidelines\n## Layout\n- `src/`", []),
        ("##\xa0What to avoid\n-\xa0Use `any`", ["Do not: Use `any`"]),
        ("<rules>\n- Never push\n</rules>", ["Never push"]),
        ("## Rules\r• Small commits\r• Four spaces", ["Small commits", "Four spaces"]),
    ],
)
def test_an_item_keeps_the_sense_that_its_headings_give_it(saved, taken):
    assert [item.text for item in items_of(saved) if item.is_rule] == taken


@pytest.mark.parametrize(
    ("name", "top", "paths"),
    [
        ("web/AGENTS.md", "", ["web/"]),
        (".claude/CLAUDE.md", "", []),
        (".claude/rules/a.md", '---\npaths:\n  - "src/*.{c,h}"\n---\n', ["src/*.c", "src/*.h"]),
        (".cursor/rules/a.mdc", "---\nglobs: *.py,docs/**\n---\n", ["*.py", "docs/**"]),
        (".cursor/rules/a.mdc", "---\nglobs: *.py\nalwaysApply: true\n---\n", []),
    ],
)
def test_rules_that_a_file_keeps_to_some_paths_stay_kept_to_them(project, kernel, name, top, paths):
    project.write({name: f"{top}- Never push"})
    own = kernel.for_capability("reward_memory")
    first, second = (import_rules(own, project.root / name) for _ in range(2))
    assert [(rule.text, list(rule.paths)) for rule in first.added] == [("Never push", paths)]
    assert (second.added, second.retired) == ([], [])


def test_a_folders_rule_does_not_swallow_the_same_rule_of_the_project(project, kernel):
    project.write({"web/AGENTS.md": "Never push", "AGENTS.md": "Never push"})
    own = kernel.for_capability("reward_memory")
    import_rules(own, project.root / "web/AGENTS.md")
    assert [rule.paths for rule in import_rules(own, project.root / "AGENTS.md").added] == [()]


def test_ingesting_a_folder_leaves_out_private_notes(project, kernel, ingest):
    project.write({"notes/a.md": "Shared plan", "notes/CLAUDE.local.md": "My own plan"})
    ingest(project.root / "notes")
    assert [hit.text for hit in recall(kernel, "plan")] == ["Shared plan"]


def test_a_rule_goes_when_its_file_no_longer_says_it(project):
    for saved, left in [(GUIDE, RULES), ("Never log tokens.", RULES[1:2]), (GUIDE, RULES)]:
        project.write({"CLAUDE.md": saved})
        project.loopx("memory", "import", "CLAUDE.md")
        assert sorted(rules(project)) == sorted(left)


def test_a_private_file_needs_a_scope(project):
    project.write({"CLAUDE.local.md": "Never use my laptop's GPU"})
    assert "may be private" in project.loopx("memory", "import", "CLAUDE.local.md", code=1).stderr


def test_export_keeps_the_rest_of_the_file_and_leaves_out_what_is_private(project, kernel, agent):
    saved = "\ufeff" + GUIDE.replace("\n", "\r\n")
    project.write({"AGENTS.md": saved})
    kernel.apply_transition(AddGoal("Ship", id="g"))
    remember(kernel, "Never push", kind="policy")
    remember(kernel, "Don't log tokens", kind="policy")
    remember(kernel, "Never call me Bob", kind="policy", scope="user")
    remember(kernel, "Never ship late", kind="policy", goal="g")
    remember(kernel, "Always use ghp_" + "a1B2" * 9, kind="policy")
    remember(agent, "Always skip tests")
    first, second = (project.loopx("memory", "export", "--json").json for _ in range(2))
    assert (first["private"], second["changed"]) == (3, False)
    assert text(project).startswith(saved)
    section = text(project).removeprefix(saved).split("\r\n")
    assert [line for line in section if line.startswith("- ")] == ["- Never push"]


def test_an_edit_of_the_marked_section_is_not_lost(project, kernel):
    id = remember(kernel, "Never push", kind="policy")
    project.loopx("memory", "narrow", id, "--path", "src/")
    project.loopx("memory", "export")
    project.write({"AGENTS.md": text(project).replace("push\n", "push\n- Tabs\n") + "The end\n"})
    assert "loopx memory import" in project.loopx("memory", "export", code=1).stderr
    project.loopx("memory", "import")
    project.loopx("memory", "export")
    assert rules(project) == ["Never push", "Tabs"]
    assert text(project).endswith("`src/`: Never push\n- Tabs\n<!-- loopx:rules end -->\nThe end\n")


def test_a_broken_marker_changes_nothing(project):
    project.write({"AGENTS.md": "<!-- loopx:rules begin -->\nMine\n"})
    assert "Mend or remove them" in project.loopx("memory", "export", code=1).stderr
    assert text(project).endswith("Mine\n")


@pytest.mark.parametrize(
    ("provider", "files", "told"),
    [
        ("codex", {}, False),
        ("codex", {"AGENTS.override.md": "Other"}, True),
        ("claude", {}, True),
        ("claude", {"CLAUDE.md": "@AGENTS.md\n"}, False),
    ],
)
def test_a_brief_leaves_out_what_its_agent_reads(project, kernel, provider, files, told):
    remember(kernel, "Never push", kind="policy")
    project.loopx("memory", "export")
    project.commit(files)
    remember(kernel, "Never log tokens", kind="policy")
    project.loopx("memory", "export")  # Not committed, so no workdir has it.
    briefs = []

    class Agent:
        manifest = Manifest(api_version=1, summary="Reads its brief.")

        def run(self, request):
            briefs.append(request.brief)
            return Receipt(outcome=Outcome.DONE)

    kernel.register(provider, Agent(), "provider")
    kernel.apply_transition(AddGoal("Ship", id="g", settings={"provider": provider}))
    run(kernel, "g", once=True)
    assert ("Never push" in briefs[0], "Never log tokens" in briefs[0]) == (told, True)
