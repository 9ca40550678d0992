"""The built-in sandboxes, and the suite that every sandbox must pass."""

import inspect
from pathlib import Path

import attrs
import pytest

import loopx_core as lx
from loopx_core.testing.sandboxes import SandboxTests


class TestBuiltIn(SandboxTests):
    @pytest.fixture(params=["bubblewrap", "landlock"])
    def confiner(self, request, works):
        return lx.Plugins().load("sandbox", works(request.param))


class Broken:
    """bubblewrap, given a policy that has lost something."""

    def __init__(self, damage):
        self._real, self._damage = lx.Plugins().load("sandbox", "bubblewrap"), damage
        self.obstacle = self._real.obstacle

    def wrap(self, policy, argv):
        return self._real.wrap(self._damage(policy), argv)


def _turning(old, new):
    def damage(policy):
        rules = (lx.Rule(path, new if access == old else access) for path, access in policy.rules)
        return attrs.evolve(policy, rules=tuple(rules))

    return damage


@pytest.mark.parametrize(
    ("damage", "test", "folder"),
    [
        (_turning("read", lx.Access.WRITE), "no_other_folder_can_be_changed", "open/above/guarded"),
        (_turning("hide", lx.Access.READ), "what_is_hidden_cannot_be_read", "open/hidden"),
        (_turning("hide", lx.Access.EMPTY), "a_refused_write_is_an_ordinary_error", "open/hidden"),
        (_turning("write", lx.Access.READ), "a_writable_folder_can_be_changed", "open/work"),
        (lambda p: attrs.evolve(p, network=True), "the_network_is_there_unless_it_is_cut", None),
    ],
)
def test_the_suite_fails_a_broken_sandbox(works, tmp_path, damage, test, folder):
    works("bubblewrap")
    suite = SandboxTests()
    trial = inspect.unwrap(SandboxTests.trial)(suite, Broken(damage), tmp_path)

    with pytest.raises(AssertionError):
        getattr(suite, f"test_{test}")(trial, *filter(None, [folder]))


def test_seatbelt_gets_paths_as_parameters_and_the_deepest_rule_last(tmp_path):
    odd = Path('/a"))(allow default')
    rules = (lx.Rule(tmp_path.parent, lx.Access.WRITE), lx.Rule(odd, lx.Access.READ))
    policy = lx.Policy(cwd=tmp_path, rules=(lx.Rule(Path("/"), lx.Access.WRITE), *rules))

    argv = lx.Plugins().load("sandbox", "seatbelt").wrap(policy, ["ls", "-l"])

    profile = argv[2]
    assert (argv[-3:], str(odd) in profile) == (["--", "ls", "-l"], False)
    assert f"-DPATH3={odd}" in argv
    assert profile.index('"PATH2"') < profile.index('(deny file-write* (subpath (param "PATH3")))')


def test_a_link_cannot_open_a_guarded_folder(tmp_path):
    (guarded := tmp_path / "checkout").mkdir()
    (cache := tmp_path / "cache").symlink_to(guarded)
    sandbox = lx.Sandbox(readable=(guarded,), writable=(tmp_path,))

    assert sandbox.policy(tmp_path, [cache]).access(guarded) == "read"


def test_a_program_is_confined_with_no_store(project, tmp_path, loopx_home):
    (work := tmp_path / "work").mkdir()
    (secret := project.outside / "check.sh").write_text("secret")
    sandbox = lx.sandbox_for(lx.Settings(), work, checkout=project.root, hidden=[secret])
    script = f"touch made {project.root}/made; cat {secret} {project.root}/README.md"

    with lx.spawn(["/bin/sh", "-c", script], cwd=work, env={}, sandbox=sandbox) as process:
        output, _ = process.communicate()

    assert output == b"# A project\n"
    assert [(folder / "made").exists() for folder in (work, project.root)] == [True, False]
    assert not loopx_home.exists()


def test_a_variable_opens_a_tools_cache_and_no_folder_of_the_system(project, monkeypatch):
    named = {
        "A_CACHE": "/var",
        "SSL_CERT_DIR": "/srv",
        "B_HOME": "/usr/lib",
        "C_CACHE": project.root,
    }
    for name, path in named.items():
        monkeypatch.setenv(name, str(path))

    policy = lx.sandbox_for(lx.Settings(), checkout=project.root).policy(project.outside)

    assert [policy.access(Path(path)) for path in named.values()] == [
        "write",
        "read",
        "read",
        "read",
    ]
