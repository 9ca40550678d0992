import os

import pytest


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("LOOPX_", "GIT_", "GH_", "GITHUB_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LOOPX_HOME", str(tmp_path / "loopx"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
