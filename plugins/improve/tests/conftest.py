from loopx_workspace.testing import *  # noqa: F403
