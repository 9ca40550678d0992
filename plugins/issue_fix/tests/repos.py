"""Small real repositories for the tests."""

import subprocess
from pathlib import Path

IDENTITY = ("-c", "user.name=Owner", "-c", "user.email=owner@example.com")
TEN_LINES = "".join(f"line {n}\n" for n in range(1, 11))


class Repo:
    def __init__(self, path, files=None):
        self.path = Path(path)
        if files is not None:
            self.path.mkdir(parents=True, exist_ok=True)
            self.git("init", "-q", "--template=", "-b", "main")
            self.commit(files, "Start")

    def raw(self, *args):
        command = ["git", "-c", "maintenance.auto=false", *IDENTITY, *args]
        return subprocess.run(command, cwd=self.path, check=True, capture_output=True).stdout

    def git(self, *args):
        return self.raw(*args).decode().strip()

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    def write(self, files):
        """None deletes a file, a Path makes a link, and an int sets the mode."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, int):
                path.chmod(content)
            elif isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, message="Change"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def diff(self, files, *options):
        """Return the patch that makes these edits. `self.tree` is then the tree it leads to."""
        self.write(files)
        self.git("add", "-A")
        self.tree = self.git("write-tree")
        patch = self.raw("diff", "--binary", *options, "HEAD", self.tree)
        self.git("reset", "-q", "--hard")
        return patch

    def contents(self):
        """Every file's bytes, those in .git too."""
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}
