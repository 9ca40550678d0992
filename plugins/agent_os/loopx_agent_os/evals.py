"""The subject `agent-os-scripted`: the real runtime, on the model that a case scripts.

Only the evals plugin imports this module.
"""

import os
from collections.abc import Mapping
from unittest import mock

import attrs
from loopx_evals import Case, Trace, run_goal

from loopx_core import JSON, Kernel, LoopXError

from .settings import NAME
from .testing import Raw, Say, ScriptedModel


@attrs.frozen(kw_only=True)
class _Step:
    """One reply. With `echo`, its text is all that the model was told since it last spoke."""

    say: str = ""
    code: str | None = None
    echo: bool = False
    tool: str = ""
    arguments: str = ""
    finish: str = ""
    prompt_tokens: int = 100
    status: int = 200
    body: str | None = None

    def __call__(self, request: JSON) -> Say | Raw:
        if self.body is not None:
            return Raw(self.status, self.body.encode())
        told = ""
        for message in request["messages"][1:] if self.echo else ():
            told = "" if message["role"] == "assistant" else f"{told}\n{message['content']}"
        calls = ((self.tool, self.arguments),) if self.tool else ()
        return Say(self.say + told[-3000:], self.code, calls, self.finish, self.prompt_tokens)


@attrs.frozen
class _Input:
    script: tuple[_Step, ...]


class ScriptedSubject:
    measures = "The model is a script: these scores measure the runtime, not a model."

    def run(self, case: Case, kernel: Kernel, settings: Mapping[str, JSON]) -> Trace:
        with (
            ScriptedModel(*case.read_input(_Input).script) as model,
            mock.patch.dict(os.environ, model.environment),
        ):
            trace = run_goal(case, kernel, {**settings, "provider": NAME})
        if model.steps:
            raise LoopXError(f"The runtime never asked for {len(model.steps)} of the replies.")
        return trace
