"""A check's Python loads this as `sitecustomize`. It loads the probe if a runner is imported.

It runs in the project's Python, which may be older than LoopX's and has none of its packages.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False  # Importing `typing` would slow every Python that the check starts.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_HERE = os.path.dirname(__file__)  # noqa: PTH120
_RUNNERS = {
    "_pytest.config": "join_pytest",
    "unittest.runner": "join_unittest",
    "tox.execute.request": "join_tox",
}


def _run(spec: ModuleSpec | None) -> None:
    if not (spec and spec.loader):
        return
    from importlib.util import module_from_spec

    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)


class _Watcher:
    """Finds a runner's module as Python would, and hands it to the probe once it has loaded."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _RUNNERS else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_join(module: ModuleType) -> None:
                load(module)
                if "loopx_probe" not in sys.modules:
                    _run(PathFinder.find_spec("loopx_probe", [_HERE]))
                if probe := sys.modules.get("loopx_probe"):
                    getattr(probe, _RUNNERS[name])(module)

            spec.loader.exec_module = load_and_join  # type: ignore[method-assign]
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Watcher())
    _AFTER = sys.path[sys.path.index(_HERE) :] if _HERE in sys.path else []
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    _OURS = sys.modules[__name__]  # The one that this has shadowed takes its place.
    _run(PathFinder.find_spec(__name__, [folder for folder in _AFTER if folder != _HERE]))
