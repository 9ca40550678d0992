"""Keeps a session's IPython kernel in step with what its model believes."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from .output import Cell
from .place import Place
from .settings import AgentSettings

if TYPE_CHECKING:
    from .interpreter import Interpreter


class Cells:
    """Starts a kernel when the first cell needs one, so a plain answer costs none."""

    def __init__(self, place: Place, manual: Mapping[str, str], settings: AgentSettings) -> None:
        self._place, self._manual, self._settings = place, manual, settings
        self._interpreter: Interpreter | None = None

    @property
    def id(self) -> str:
        """Names the living kernel. Empty if there is none."""
        return self._interpreter.id if self._interpreter and self._interpreter.alive else ""

    def lost(self, believed: str) -> bool:
        """Whether the kernel that the model relies on is gone. Drops ours if it is another one."""
        if not believed or self.id != believed:
            self.close()
        return self.id != believed

    def run(self, code: str, stop: Callable[[], bool], bridge: Callable[[str], str]) -> Cell:
        from .interpreter import Interpreter

        settings = self._settings
        if not self._interpreter:
            self._interpreter = Interpreter(self._place, self._manual, settings)
        return self._interpreter.execute(
            code, seconds=settings.cell_timeout, stop=stop, bridge=bridge
        )

    def close(self) -> None:
        if self._interpreter:
            self._interpreter.close()
        self._interpreter = None
