"""Checks of the form `a && b`, in which a red test keeps the later commands from running."""

import re

_TOKENS = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`|\\.|&&|\|\||[(){};\n]""", re.DOTALL)
_ONLY_PREPARES = re.compile(r"(cd|export|source|\.) ")


def with_one_failure_allowed(check: str) -> str:
    """A check that runs every command of the chain, and fails if two of them do.

    Empty if the check is no such chain, or has no command that could keep another from running.
    """
    commands = _commands(check.strip())
    if all(_ONLY_PREPARES.match(command) for command in commands[:-1]):
        return ""
    counted = "".join(f"{command} || red=$((red + 1))\n" for command in commands)
    return f"red=0\n{counted}test $red -le 1"


def _commands(check: str) -> list[str]:
    commands, start, depth = [], 0, 0
    for token in _TOKENS.finditer(check):
        if token[0] in ("(", "{"):
            depth += 1
        elif token[0] in (")", "}"):
            depth -= 1
        elif depth == 0 and token[0] in ("||", ";", "\n"):
            return [check]
        elif depth == 0 and token[0] == "&&":
            commands.append(check[start : token.start()].strip())
            start = token.end()
    return [*commands, check[start:].strip()]
