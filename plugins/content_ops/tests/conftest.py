import json

import pytest
from click.testing import CliRunner
from loopx_content_ops.cli import content as group

from loopx_core import Configure, LoopXError, ResolveGate
from loopx_core.testing import Ran

from .pages import PAGE, PNG, write
from .sites import FOLDERS, SITES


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

    def shown(self):
        """The open gate's attachments, by name."""
        (gate,) = self.kernel.state().gates(state="open")
        return {attachment.name: attachment.text for attachment in gate.attachments}

    def put_out(self, *command):
        """Ask by this command, approve, and publish."""
        self(*command)
        (gate,) = self.kernel.state().gates(state="open")
        self.kernel.apply_transition(ResolveGate(gate.id, approve=True))
        return self("publish", "--json").json

    def findings(self, files):
        self.write(files)
        return [(p["file"], p["line"], p["rule"]) for p in self("check", "--json", code=None).json]

    def changed(self):
        """What differs in the site from the last commit."""
        lines = self.project.git("status", "--porcelain", "-uall").splitlines()
        return sorted(
            line.strip() for line in lines if "drafts/" not in line and ".loopx" not in line
        )

    def approve(self, text=PAGE, name="launch"):
        self.write({f"drafts/{name}.md": text, "drafts/img/a.png": PNG})
        self("submit", f"drafts/{name}.md")
        self.answer(name)


@pytest.fixture
def owner(project, kernel):
    return Owner(project, kernel)


@pytest.fixture
def site(owner, program):
    """`site("hugo")` makes the project such a site. With `build=False`, no generator runs."""

    def make(generator, build=True, **files):
        if build and generator != "mkdocs":
            program(generator)
        owner.project.commit(SITES[generator] | files)
        owner.set(folder=FOLDERS[generator], **({} if build else {"build": "none"}))

    return make
