"""Seatbelt, the sandbox of macOS. It follows the manual of `sandbox-exec`, and is untested."""

import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from loopx_core import Access, Manifest, Policy, Rule
from loopx_core.builtin.sandboxes.temporary import own_temporary, shared_temporary

_PROGRAM = "/usr/bin/sandbox-exec"
# A hidden folder's metadata stays readable, or no path through it could be resolved.
_HIDDEN = "(deny file-read-data file-write* (subpath {0}))"
_FORMS = {
    Access.READ: "(allow file-read-data (subpath {0})) (deny file-write* (subpath {0}))",
    Access.WRITE: "(allow file-read-data file-write* (subpath {0}))",
    Access.HIDE: _HIDDEN,
    Access.EMPTY: _HIDDEN,
}


class Seatbelt:
    manifest = Manifest(api_version=1, summary="Confines with Seatbelt, on macOS (untested)")
    rank = 30

    def obstacle(self, policy: Policy) -> str:
        return _trial() if sys.platform == "darwin" else "It needs macOS."

    def wrap(self, policy: Policy, argv: Sequence[str]) -> list[str]:
        rules = list(policy.rules)
        if policy.access(shared_temporary()) is not Access.WRITE:
            temporary = own_temporary(policy.cwd)
            rules.append(Rule(temporary, Access.WRITE))
            argv = ["/usr/bin/env", f"TMPDIR={temporary}", *argv]
        paths: list[Path] = []

        def named(path: Path) -> str:
            """Paths go in as parameters, so that none can be taken for part of the profile."""
            paths.append(path)
            return f'(param "PATH{len(paths)}")'

        # Of the forms that match an operation, the last decides.
        forms = ["(version 1)", "(allow default)", "(deny file-write*)"]
        forms.append('(allow file-write* (subpath "/dev"))')
        forms += [_FORMS[access].format(named(path)) for path, access in rules]
        guarded = [path for path, access in rules if access is not Access.WRITE]
        for folder in sorted({parent for path in guarded for parent in path.parents}):
            forms.append(f"(deny file-write-unlink (literal {named(folder)}))")  # Nor move it.
        forms += ["(deny signal)", "(allow signal (target same-sandbox))"]
        if not policy.network:
            forms += [
                "(deny network*)",
                "(allow network* (local unix-socket) (remote unix-socket))",
            ]
        parameters = [f"-DPATH{number}={path}" for number, path in enumerate(paths, 1)]
        return [_PROGRAM, "-p", "\n".join(forms), *parameters, "--", *argv]


@cache
def _trial() -> str:
    argv = Seatbelt().wrap(Policy(cwd=Path("/")), ["/usr/bin/true"])
    try:
        tried = subprocess.run(argv, capture_output=True, errors="replace")
    except OSError as error:
        return f"{_PROGRAM} does not run: {error.strerror}."
    if not tried.returncode:
        return ""
    return f"{' '.join(tried.stderr.split())} It cannot start inside another sandbox."
