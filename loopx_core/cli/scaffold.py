"""`loopx plugins new`: a small plugin that works, with its tests."""

import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path
from string import Template

from attrs import fields_dict

from loopx_core.kernel.manifest import API_VERSION
from loopx_core.kernel.plugins import SWITCHED, PluginKind, Plugins, family_of
from loopx_core.state.errors import LoopXError
from loopx_core.state.settings import Settings

_TEMPLATES = Path(__file__).with_name("templates")


def write_plugin(name: str, kind: PluginKind) -> Path:
    if not re.fullmatch(r"[a-z]([a-z\d_-]{0,48}[a-z\d])?", name):
        raise LoopXError(
            f"{name!r:.60} cannot name a plugin. Use a-z, 0-9, '_' and '-', as in no_todos."
        )
    if (folder := Path(name)).exists():
        raise LoopXError(f"{folder} exists already. Choose another name, or move it away.")
    package = f"loopx_{name.replace('-', '_')}"
    if find_spec(package) or name in _taken():
        raise LoopXError(f"LoopX or an installed plugin has the name {name}. Choose another.")
    words = {
        "name": name,
        "kind": kind,
        "group": kind.group,
        "package": package,
        "distribution": package.replace("_", "-"),
        "api": API_VERSION,
    }
    for source in (_TEMPLATES / "common", _TEMPLATES / kind):
        for template in source.glob("*.tmpl"):
            inside = {"__init__.py": package, "conftest.py": "tests", "test_plugin.py": "tests"}
            target = folder / inside.get(template.stem, "") / template.stem
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(Template(template.read_text("utf-8")).substitute(words), "utf-8")
    (folder / package / "py.typed").touch()
    return folder


def _taken() -> set[str]:
    """A plugin's name is also that of its switch and of its table among the settings."""
    plugins, kinds = Plugins(), (*SWITCHED, PluginKind.PROVIDER)
    installed = (family_of(name) for kind in kinds for name in plugins.names(kind))
    return {"plugins", *fields_dict(Settings), *installed}


def install_command(folder: Path) -> str:
    python = shlex.quote(sys.executable)
    # The environments that uv makes have no pip.
    install = f"{python} -m pip install" if find_spec("pip") else f"uv pip install -p {python}"
    return f"{install} -e './{folder}[test]' && {python} -m pytest {folder}"
