"""Runs a program under Landlock, and ends what it leaves. It is a script, and must start fast.

    landlock_launcher.py TMPDIR ACCESS=PATH... -- PROGRAM [ARGUMENT...]

The numbers are those of the kernel's <linux/landlock.h>, and the same on every processor.
"""

import ctypes
import os
import stat
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_GET_VERSION = _PATH_BENEATH = 1
_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 36, 38
_SCOPE_SIGNAL, _HAS_SCOPES = 2, 6

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE = 1 << 14
_HANDLED = (1 << 15) - 1
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
# Each has all of the one before. Listing cannot be refused for a folder and allowed above it.
_RIGHTS = {
    "hide": _READ_DIR,
    "empty": _READ_DIR,
    "read": _READ_DIR | _READ_FILE | _EXECUTE,
    "write": _HANDLED & ~_MAKE_DEVICES,
}
_SIGKILL, _SIGPIPE, _SIGXFSZ = 9, 13, 25

_libc = ctypes.CDLL(None, use_errno=True)


def _call(number: int, *arguments: int | bytes | None) -> int:
    values = [ctypes.c_long(a) if isinstance(a, int) else a for a in (number, *arguments)]
    result: int = _libc.syscall(*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def version() -> int:
    """Of the kernel's Landlock. Zero if it has none."""
    try:
        return _call(_CREATE_RULESET, None, 0, _GET_VERSION)
    except OSError:
        return 0


def _allow(ruleset: int, file: int, rights: int) -> None:
    if not stat.S_ISDIR(os.fstat(file).st_mode):
        rights &= _OF_A_FILE
    if rights:
        rule = rights.to_bytes(8, sys.byteorder) + file.to_bytes(4, sys.byteorder)
        _call(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)


def _grant(ruleset: int, path: str, rights: int, rules: dict[str, int]) -> None:
    """Allow `rights` at a path, apart from where the rules beneath it allow less."""
    folder = path.rstrip("/") + "/"
    least = min([rights, *(theirs for other, theirs in rules.items() if other.startswith(folder))])
    try:
        file = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        entries = os.listdir(path) if least < rights else []  # noqa: PTH208
    except OSError:  # It has gone, or is not ours to look at.
        return
    try:
        _allow(ruleset, file, least)
    except OSError:  # A few file systems take no rules.
        pass
    finally:
        os.close(file)
    for entry in entries:
        if folder + entry not in rules:
            _grant(ruleset, folder + entry, rights, rules)


def _restrict(rules: dict[str, int]) -> None:
    fields = [_HANDLED, 0, _SCOPE_SIGNAL] if version() >= _HAS_SCOPES else [_HANDLED]
    attributes = b"".join(field.to_bytes(8, sys.byteorder) for field in fields)
    ruleset = _call(_CREATE_RULESET, attributes, len(attributes), 0)
    for path, rights in rules.items():
        _grant(ruleset, path, rights, rules)
    for stream, rights in enumerate([_READ_FILE, _RIGHTS["write"], _RIGHTS["write"]]):
        if stat.S_ISREG(os.fstat(stream).st_mode):  # So that /dev/stdin and the like can be opened.
            _allow(ruleset, stream, rights)
    _libc.prctl(_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    _call(_RESTRICT_SELF, ruleset, 0)


def _become_program(temporary: str, words: tuple[str, ...]) -> int:
    """Returns a shell's exit code if that fails."""
    end = words.index("--")
    pairs = (word.split("=", 1) for word in words[:end])
    program = words[end + 1 :]
    if temporary:
        os.environ["TMPDIR"] = temporary
    try:
        _restrict({"/": _RIGHTS["read"]} | {path: _RIGHTS[access] for access, path in pairs})
        for number in (_SIGPIPE, _SIGXFSZ):  # Python ignores these, and the program would too.
            _libc.signal(number, None)
        os.execvp(program[0], program)
    except OSError as error:
        print(f"{program[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


def _outlive(program: int) -> int:
    """Wait for the program, and then end its orphans, which have all become our children."""
    for stream in range(3):
        os.close(stream)
    ended, status = os.wait()
    while ended != program:
        ended, status = os.wait()
    while orphans := _children():
        for orphan in orphans:
            os.kill(orphan, _SIGKILL)
        for orphan in orphans:
            os.waitpid(orphan, 0)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _children() -> list[int]:
    try:
        with open("/proc/thread-self/children", "rb") as file:  # noqa: PTH123
            return [int(id) for id in file.read().split()]
    except FileNotFoundError:  # A kernel that was built without this list.
        return []


def main(temporary: str, *words: str) -> int:
    _libc.prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    if program := os.fork():
        return _outlive(program)
    return _become_program(temporary, words)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
