"""Python, with pytest, unittest or doctest, in a virtual environment."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from loopx_core import (
    Conventions,
    Exit,
    Manifest,
    MixedFile,
    Preparation,
    Results,
    Split,
    TestRun,
    Toolchain,
)
from loopx_core.builtin.toolchains.python import doctests, packages, results, sections
from loopx_core.builtin.toolchains.python.imports import imported_from_checkout
from loopx_core.builtin.toolchains.python.venv import overlay_venv, owners_packages, owners_venv

_CACHES = (".pytest_cache/", ".mypy_cache/", ".ruff_cache/")
_MAY_NAME_DOCTESTS = ("*.toml", "*.cfg", "*.ini", "*test*.py", "*noxfile.py")


class Python(Toolchain):
    manifest = Manifest(api_version=1, summary="Python")
    conventions = Conventions(
        sources=("*.py",),
        configuration=(
            *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
            *("tox.ini", "tox.toml", "noxfile.py", ".coveragerc"),
            *("sitecustomize.py", "usercustomize.py"),
            *("/pytest.py", "/pytest", "/unittest.py", "/unittest"),
        ),
        mixed=("pyproject.toml", "setup.cfg", "*.py", "*.md", "*.rst", "*.txt"),
        configured_by={
            "ruff": ("ruff.toml", ".ruff.toml", ".ignore", ".gitignore"),
            "mypy": ("mypy.ini", ".mypy.ini"),
            "flake8": (".flake8",),
            "pylint": ("pylintrc", ".pylintrc"),
            "pyright": ("pyrightconfig.json",),
            "pre-commit": (".pre-commit-config.yaml",),
        },
        packages=(".venv", "venv", ".tox", ".nox"),
        caches=_CACHES,
        # Python trusts a .pyc whose source has the same size and the same second.
        stale=("__pycache__",),
        never_work=("__pycache__/", *_CACHES, "/.venv"),
        installed=("_version.py", "*.egg-info", "*.so", "*.mo"),
        lock_files=packages.LOCK_FILES,
        search_paths=("PYTHONPATH",),
        in_home=("~/.pyenv", "~/.local/share/uv/python"),
        check_variables={"PYTHONDONTWRITEBYTECODE": "1"},
        cannot_start=r"""(?mx) ^(
            \S*python[\d.]*:\ No\ module\ named\ .*\Z
          | ERROR:\ file\ or\ directory\ not\ found:\ .*
          | (pytest|__main__\.py|\S+\ -m\ pytest):\ error:\ unrecognized\ arguments:\ .*
          | error:\ Failed\ to\ spawn:\ .*
          | Command\ not\ found:\ \S+\Z
        )$""",
    )

    def split(self, file: MixedFile) -> Split:
        name = PurePosixPath(file.path).name
        if name == "pyproject.toml":
            return Split(sections.pyproject(file.old, file.new, file.words), file.old)
        if name == "setup.cfg":
            return Split(sections.setup_cfg(file.old, file.new, file.words), file.old)
        has_examples = ">>>" in file.old or ">>>" in file.new
        if file.old and has_examples and _runs_doctests(file):
            return Split(
                doctests.carried(file.path, file.old, into=file.new),
                doctests.carried(file.path, file.new, into=file.old),
            )
        return Split(file.new, file.old)

    def record(self, run: TestRun) -> Mapping[str, str]:
        return results.record(run)

    def results(self, run: TestRun, output: str) -> Results:
        return results.results(run)

    def prepare(self, workdir: Preparation) -> Iterable[str]:
        venv = owners_venv(workdir.checkout)
        return overlay_venv(workdir.folder, workdir.checkout, venv) if venv else ()

    def borrowed(self, checkout: Path) -> Iterable[Path]:
        return owners_packages(checkout)

    def watched(self, checkout: Path) -> Iterable[Path]:
        venv = owners_venv(checkout)
        return [venv / "bin", *venv.glob("lib/*/site-packages/*.pth")] if venv else ()

    def install(self, workdir: Preparation) -> Exit | None:
        return packages.follow_lock_file(workdir)

    def environment(self, folder: Path, env: Mapping[str, str]) -> Mapping[str, str]:
        venv = folder / ".venv"
        if not (venv / "pyvenv.cfg").is_file():
            return {}
        return {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin{os.pathsep}{env.get('PATH', '')}"}

    def obstacle(self, check: str, workdir: Preparation) -> str:
        if folder := imported_from_checkout(check, workdir):
            return (
                f"Python imports {folder} from your checkout (an editable install), so the check "
                "would not test the agent's work.\n"
                "Install the project in its own .venv, set `setup`, or use --in-place."
            )
        return ""


def _runs_doctests(file: MixedFile) -> bool:
    """Whether the check, a runner's configuration or a test speaks of them."""
    in_check = any("doctest" in word for word in file.words)
    return in_check or file.project.mentions("doctest", _MAY_NAME_DOCTESTS)
