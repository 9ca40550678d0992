"""Agent OS has one tool, and calls no other agent."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import loopx_agent_os
import psutil
import pytest

from loopx_core import Configure

PACKAGE = Path(loopx_agent_os.__file__).parent
LIBRARIES = {
    *("loopx_core", "loopx_evals", "attrs", "cattrs", "click", "httpx", "psutil"),
    *("ipykernel", "jupyter_client", "traitlets", "zmq"),
}
LAUNCHES = re.compile(
    r"Popen|spawn\w*|system|popen|exec[lv]\w*|execute|posix_spawn\w*|run|call|check_\w+"
)


def foreign_imports(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.append(node.module)
    ours = LIBRARIES | sys.stdlib_module_names
    return [n for n in names if n.split(".")[0] not in ours or n.startswith("loopx_core.")]


def launches(source):
    """The calls that could start a program."""
    calls = (node.func for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    names = (ast.unparse(call).rpartition(".") for call in calls)
    starters = ("", "os", "subprocess", "asyncio", "loopx_core", "place", "turn", "request")
    return [
        owner + dot + name
        for owner, dot, name in names
        if owner.removeprefix("self._") in starters and LAUNCHES.fullmatch(name)
    ]


def test_the_plugin_imports_no_other_agent_and_has_one_launch():
    sources = {path.name: path.read_text() for path in PACKAGE.rglob("*.py")}
    assert [name for source in sources.values() for name in foreign_imports(source)] == []
    found = {name: calls for name, source in sources.items() if (calls := launches(source))}
    assert found == {"interpreter.py": ["place.spawn"], "place.py": ["spawn"]}


@pytest.mark.parametrize(
    "source",
    [
        "import claude_agent_sdk",
        "from loopx_agents.codex import Codex",
        "subprocess.run(['codex'])",
        "os.system('claude -p')",
        "request.execute(['gemini'])",
    ],
)
def test_those_rules_can_fail(source):
    assert foreign_imports(source) or launches(source)


def test_the_model_gets_one_tool_and_the_only_process_is_its_kernel(
    kernel, open_session, run_cells, model
):
    kernel.apply_transition(Configure({"unconfined": True}))  # A sandbox has processes of its own.
    before = set(psutil.Process().children(recursive=True))
    run_cells(open_session("todos.*", "evidence.*", "ask", "report"), "1")
    for request in model.requests:
        (tool,) = request["tools"]
        assert tool["function"]["name"] == "ipython"
        assert list(tool["function"]["parameters"]["properties"]) == ["code"]
    # The core starts one of its own, which ends the kernel if LoopX is killed.
    new = set(psutil.Process().children(recursive=True)) - before
    (started,) = (each for each in new if "loopx_core" not in " ".join(each.cmdline()))
    assert (started.cmdline()[0], Path(started.cmdline()[-1]).name) == (sys.executable, "sdk.py")


def test_the_providers_manifest_loads_no_heavy_library():
    probe = "import sys, loopx_agent_os.provider; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"httpx", "jupyter_client", "zmq", "asyncio"} & set(loaded)


def test_the_readmes_example_runs(project, program):
    program("bwrap")
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    exec(example, {})
    assert project.kernel().state().record("card/cat", of="cards").value == "chat"
