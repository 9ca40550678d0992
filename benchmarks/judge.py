"""What judging costs, in runs of the whole suite. All of LoopX's own time is counted in.

The suite has 200 tests that wait 0.1 s each, so that a busy machine changes it little. Each todo
adds a function, and its test to a file of old ones.
"""

import subprocess

from benchmarks.harness import figure, scratch_project, timed
from loopx_core import AddGoal, AddTodo, prove, run

FILES, TESTS, TODOS = 20, 10, 4
CHECK = "python -m pytest -q -p no:cacheprovider"
TEST = "\n\ndef test_{n}():\n    time.sleep(0.1)\n    assert calc.double({n}) == {twice}\n"
WORK = """
n = {number}
open("calc.py", "a").write(f"\\n\\ndef add{{n}}(x):\\n    return x + {{n}}\\n")
test = f"\\n\\ndef test_add():\\n    assert calc.add{{n}}(5) == {{n + 5}}\\n"
open(f"test_{{n}}.py", "a").write(test)
"""


def main() -> None:
    tests = "import time\n\nimport calc\n" + "".join(
        TEST.format(n=n, twice=2 * n) for n in range(TESTS)
    )
    files = {f"test_{number}.py": tests for number in range(FILES)}
    with scratch_project() as project, project.kernel() as kernel:
        project.commit({"calc.py": "def double(x):\n    return 2 * x\n", **files})

        def suite() -> None:
            subprocess.run(CHECK, shell=True, check=True, stdout=subprocess.DEVNULL)

        settings = {"check": CHECK, "command": project.agent(WORK.format(number="turn"))}
        todos = [AddTodo("g", f"Add {number}") for number in range(TODOS + 2)]
        kernel.apply_transition([AddGoal("Add", id="g", settings=settings), *todos])
        run(kernel, once=True)  # With the goal's first check.
        whole, turns = [timed(suite)], []
        for _ in range(TODOS):
            turns.append(timed(lambda: run(kernel, once=True)))
        assert {todo.proof for todo in kernel.state().todos("g")[: TODOS + 1]} == {"proven"}

        exec(WORK.format(number=9), {})
        judged = []
        cold = timed(
            lambda: judged.extend(prove(project.root, uncommitted=True, settings={"check": CHECK}))
        )
        assert judged[0].verdict == "proven"
        whole.append(timed(suite))
    one = sum(whole) / len(whole)
    note = f"the suite takes {one:.0f} s"
    figure("A todo, in runs of the whole suite", sum(turns) / TODOS / one, at_most=1.5, note=note)
    figure("prove from cold, in runs of the whole suite", cold / one, at_most=2.3, note=note)


if __name__ == "__main__":
    main()
