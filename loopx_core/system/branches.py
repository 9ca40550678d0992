"""A repository's branches at one moment, from one run of git."""

from collections.abc import Mapping

from attrs import frozen

from loopx_core.system.checkout import Checkout

_FORMAT = "--format=%(objectname) %(refname:lstrip=2) %(if)%(worktreepath)%(then)+%(end)%(HEAD)"


@frozen
class Branches:
    """`current` is the checkout's own branch. Those `in_use` are checked out in any worktree."""

    tips: Mapping[str, str]
    current: str
    in_use: frozenset[str]

    def tip(self, branch: str) -> str:
        """The commit that a branch is at. Empty if there is no such branch."""
        return self.tips.get(branch, "")


def read_branches(owner: Checkout, only: str = "") -> Branches:
    """Every branch that has a commit, or `only` the one of that name."""
    tips, current, in_use = {}, "", set()
    for line in filter(None, owner.git("for-each-ref", _FORMAT, f"refs/heads/{only}").split("\n")):
        commit, name, signs = line.split(" ", 2)
        tips[name] = commit
        if "*" in signs:
            current = name
        if "+" in signs:
            in_use.add(name)
    return Branches(tips, current, frozenset(in_use))
