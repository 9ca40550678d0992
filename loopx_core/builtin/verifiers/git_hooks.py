"""Has the repository's own `pre-commit` and `commit-msg` hooks judge the work."""

from collections.abc import Iterator

from loopx_core import Finding, Manifest, Submission, digest_of

# The hook finds what it would in `git commit`: the work is staged, on top of the commit before.
_AS_IN_A_COMMIT = """\
exec 2>&1
git log -1 --format=%B > .git/COMMIT_EDITMSG && git reset -q --soft "$1" || exit
shift
GIT_INDEX_FILE=.git/index GIT_EDITOR=: "$@" && exit
code=$?
git diff --no-ext-diff | head -n 40
exit $code
"""
_HOOKS = {
    "pre-commit": ((), "Do what the hook asks."),
    "commit-msg": ((".git/COMMIT_EDITMSG",), 'Give another message as "commit_message".'),
}


class GitHooks:
    manifest = Manifest(api_version=1, summary="Runs the repository's pre-commit and commit-msg")

    def verify(self, work: Submission) -> Iterator[Finding]:
        hooks = {name: path for name, path in work.git_hooks.items() if name in _HOOKS}
        # Several commits were each judged by themselves.
        if not (hooks and work.changes and work.settings.lands and work.is_one_commit):
            return
        for name, (arguments, advice) in _HOOKS.items():
            if name not in hooks:
                continue
            argv = ["/bin/sh", "-c", _AS_IN_A_COMMIT, name, work.before, str(hooks[name])]
            ran = work.run([*argv, *arguments], timeout=work.settings.check_timeout)
            if ran.code:
                digest = digest_of(repr((name, [(c.path, c.new) for c in work.changes])))
                message = f"The repository's {name} hook refuses the work."
                yield Finding("git_hook", message, detail=ran.stdout, advice=advice, digest=digest)
