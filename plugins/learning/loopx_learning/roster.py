"""The agents: a TOML file each. The project's files replace ours, or add to them."""

import re
import tomllib
from functools import cache
from pathlib import Path

import attrs

from loopx_core import LoopXError, NotFound, did_you_mean, read_text, structure

from .spaces import LEARNER

FOLDER = "learning-agents"
_OURS = Path(__file__).with_name("agents")
_SIX = ("nova", "sage", "milo", "trace", "scout", "forge")
_NAME = re.compile(r"[a-z][a-z0-9]{0,19}")


@attrs.frozen(kw_only=True)
class Profile:
    """What an agent's file holds."""

    role: str
    instructions: str
    actions: tuple[str, ...] = ()
    shows_code: bool = False


@attrs.frozen
class Tutor:
    """An agent. A file that cannot be read gives one with a `fault`, and spoils no other."""

    name: str
    file: Path
    profile: Profile = Profile(role="", instructions="")
    fault: str = ""

    @property
    def edited(self) -> bool:
        return self.file.parent != _OURS

    @property
    def well_named(self) -> bool:
        """Otherwise it can be in no place, not even to say what is wrong with it."""
        return bool(_NAME.fullmatch(self.name)) and self.name != LEARNER


def roster(root: Path | None) -> dict[str, Tutor]:
    own = sorted((root / FOLDER).glob("[!.]*.[tT][oO][mM][lL]")) if root else []
    return _ours() | {file.stem.lower(): _read(file.stem.lower(), file) for file in own}


@cache
def _ours() -> dict[str, Tutor]:
    return {name: _read(name, _OURS / f"{name}.toml") for name in _SIX}


def tutor(root: Path | None, name: str) -> Tutor:
    """The agent that `name` means, as in `Sage` or `@sage`."""
    tutors, name = roster(root), name.strip().removeprefix("@").lower()
    if name not in tutors:
        hint = did_you_mean(name, tutors) or " See: loopx learn agents"
        raise NotFound(f"There is no agent {name!r:.40}.{hint}")
    if not tutors[name].well_named:
        raise LoopXError(tutors[name].fault)
    return tutors[name]


def _read(name: str, file: Path) -> Tutor:
    if not Tutor(name, file).well_named:
        fault = f"{file}: name the file with up to 20 letters and digits, and not {LEARNER!r}."
        return Tutor(name, file, fault=fault)
    try:
        fields = tomllib.loads(read_text(file))
        return Tutor(name, file, structure(fields, Profile, origin=str(file)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        return Tutor(name, file, fault=f"{file}: not valid TOML: {error}.")
    except LoopXError as error:
        return Tutor(name, file, fault=str(error))
