"""The names that `loopx plugins new` takes."""

import pytest

import loopx_core as lx
from loopx_core.cli.scaffold import write_plugin
from loopx_core.kernel.plugins import PluginKind


@pytest.mark.parametrize("name", ["core", "plugins", "command", "max_turns"])
def test_a_name_that_is_in_use_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(lx.LoopXError, match=f"has the name {name}"):
        write_plugin(name, PluginKind.PROVIDER)
    assert not (tmp_path / name).exists()
