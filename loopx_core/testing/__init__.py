"""A test kit for plugin authors. It needs pytest.

Take the fixtures with `from loopx_core.testing.fixtures import *` in a `conftest.py`.
A store must pass `loopx_core.testing.stores` and `loopx_core.testing.machine`. The modules
`verifiers`, `toolchains` and `sandboxes` have the suites for those.
"""

from loopx_core.testing.project import Ran, TestProject, has_ended, wait_until

__all__ = ["Ran", "TestProject", "has_ended", "wait_until"]
