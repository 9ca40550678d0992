import json

import pytest
from click.testing import CliRunner
from loopx_content_ops.cli import content as group

from loopx_core import Configure, LoopXError, ResolveGate
from loopx_core.testing import Ran

from .pages import PAGE, PNG, write


class Owner:
    """Runs `loopx content` in this process, which is much quicker than starting the command."""

    def __init__(self, project, kernel):
        self.project, self.kernel, self.root = project, kernel, project.root

    def __call__(self, *args, code=0):
        done = CliRunner().invoke(group, [str(arg) for arg in args])
        error = done.exception if isinstance(done.exception, Exception) else None
        if error and not isinstance(error, LoopXError):
            raise error
        ran = Ran(done.exit_code, done.stdout, done.stderr + str(error or ""))
        assert code in (None, ran.code), ran
        return ran

    def set(self, **settings):
        self.kernel.apply_transition(
            Configure({f"content_ops.{k}": v for k, v in settings.items()})
        )

    def write(self, files):
        write(self.root, files)

    def item(self, name="launch"):
        return json.loads(self("show", name, "--json").stdout)

    def answer(self, name="launch", approve=True, text=""):
        gate = self.item(name)["gate"]
        self.kernel.apply_transition(ResolveGate(gate, approve=approve, answer=text))

    def approve(self, text=PAGE, name="launch"):
        self.write({f"drafts/{name}.md": text, "drafts/img/a.png": PNG})
        self("submit", f"drafts/{name}.md")
        self.answer(name)


@pytest.fixture
def owner(project, kernel):
    return Owner(project, kernel)
