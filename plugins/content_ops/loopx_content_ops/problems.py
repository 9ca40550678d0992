"""What is wrong with a page, and where."""

import attrs

from loopx_core import LoopXError


@attrs.frozen(order=True)
class PageProblem:
    """One finding. `rule` is a stable name for programs; `message` is for people."""

    file: str
    line: int
    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class UnreadableError(LoopXError):
    """A page that cannot be read at all, with the line and the cause."""

    def __init__(self, file: str, line: int, cause: str) -> None:
        self.problem = PageProblem(file, line, "unreadable", cause)
        super().__init__(str(self.problem))
