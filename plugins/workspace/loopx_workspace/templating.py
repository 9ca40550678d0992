"""The Jinja environment, and the filters that put figures and times into words."""

import time
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, PrefixLoader, StrictUndefined
from markupsafe import Markup

from loopx_core import Duration, Spend, headline
from loopx_workspace import markup, speech
from loopx_workspace.diffs import parse_diff
from loopx_workspace.paths import project_path
from loopx_workspace.versions import version

_STATIC = Path(__file__).with_name("static")
_UNITS = ((1440, "d"), (60, "h"), (1, "min"))


def environment(folders: Mapping[str, Path]) -> Environment:
    """Each plugin's templates go by `NAME/FILE`. Every value is escaped, whatever the file."""
    loaders = {name: FileSystemLoader(folder / "templates") for name, folder in folders.items()}
    made = Environment(
        loader=PrefixLoader(loaders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters |= {
        "ago": ago,
        "asked": speech.asked,
        "cost": cost,
        "date": date,
        "diff_files": parse_diff,
        "duration": lambda seconds: str(Duration(max(seconds, 0))),
        "gate_buttons": speech.gate_buttons,
        "gate_kind": speech.gate_kind,
        "headline": headline,
        "markdown": markup.markdown,
        "money": money,
        "output": markup.output,
        "plural": plural,
        "short": short,
        "spoken": speech.spoken,
        "version": version,
        "visible": markup.visible,
        "with_code": speech.with_code,
    }
    made.globals |= {"project_path": project_path, "embed": embed}
    return made


def templates_of(plugin: str, folder: Path) -> Environment:
    """A plugin's templates with the workspace's macros and filters, for a server of its own."""
    return environment({"workspace": _STATIC.parent, plugin: folder})


def embed(name: str) -> Markup:
    """One of our static files, for a page that has to stand alone."""
    return Markup((_STATIC / name).read_text("utf-8"))


def ago(moment: float) -> Markup:
    return _ago(int(moment), int(time.time() - moment) // 60)


@lru_cache(maxsize=4096)
def _ago(moment: int, minutes: int) -> Markup:
    words = next((f"{minutes // size} {n} ago" for size, n in _UNITS if minutes >= size), None)
    iso = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
    return Markup(f'<time datetime="{iso}" title="{date(moment)}">{words or "just now"}</time>')


def date(moment: float) -> str:
    return time.strftime("%-d %b %Y, %H:%M %Z", time.localtime(moment))


def plural(number: int, noun: str, nouns: str = "") -> str:
    return f"{number:,} {noun if number == 1 else nouns or f'{noun}s'}"


def short(number: float) -> str:
    """1234 is 1.23k."""
    number = float(f"{number:.3g}")
    size, unit = next((u for u in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if number >= u[0]), (1, ""))
    return f"{number / size:g}{unit}"


def cost(spend: Spend) -> str:
    """An unknown cost is not nothing, and one with an unknown part is a lower bound."""
    if spend.cost_usd is None:
        return "cost unknown"
    return money(spend.cost_usd) if spend.cost_exact else f"at least {money(spend.cost_usd)}"


def money(amount: float) -> str:
    return f"${amount:,.{4 if 0 < amount < 0.01 else 2}f}"
