"""Reading `loopx.toml` and the user's `settings.toml`."""

from pathlib import Path

from loopx_core.state.convert import JSON
from loopx_core.state.errors import Refused
from loopx_core.state.settings import Layer, resolve
from loopx_core.state.typed import structure
from loopx_core.system.files import read_text


def read_layer(path: Path) -> Layer:
    """A TOML file's settings, with each table's names dotted. A missing file has none."""
    if not path.exists():
        return {}
    import tomllib

    try:
        data = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refused(f"{path} is not valid TOML: {error}.") from None
    layer: dict[str, JSON] = {}
    for name, value in data.items():
        table = value.items() if isinstance(value, dict) else [("", value)]
        for key, item in table:
            dotted = (f"{name}.{key}" if key else name).lower()
            if (spelled := _spelled(dotted)) in layer:
                raise Refused(f"{path} sets {spelled} twice.")
            layer[spelled] = item
    switches = resolve([layer], str(path)).tables.get("plugins", {})
    structure(switches, dict[str, bool], origin=f"{path}: plugins", typed_in=True)
    return layer


def _spelled(name: str) -> str:
    """Take `max-turns`, as the flag has it, for `max_turns`. Plugins' names stay as they are."""
    table, dot, key = name.rpartition(".")
    return name if table == "plugins" else table + dot + key.replace("-", "_")
