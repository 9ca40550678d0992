from contextlib import ExitStack

import pytest
from loopx_agent_os import Agent, AgentSession, AgentSettings
from loopx_agent_os.testing import Say, ScriptedModel

from plugins.agent_os.tests.real_server.stand_in import real_model, real_server  # noqa: F401


@pytest.fixture
def model(loopx_home, monkeypatch):
    """An empty script, which the environment points at."""
    with ScriptedModel() as scripted:
        for name, value in scripted.environment.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
def open_session(kernel, model):
    """Opens the session `s` of the agent `ada`. A second one stands for another worker."""
    with ExitStack() as stack:

        def open_one(*actions, approve=(), sandbox=None, **settings):
            agent = Agent("ada", "Be brief.", actions, approve)
            session = AgentSession(
                kernel, agent, "s", sandbox=sandbox, settings=AgentSettings(**settings)
            )
            return stack.enter_context(session)

        yield open_one


@pytest.fixture
def told(model):
    """`told()` is all that the model's latest request showed it, after its instructions."""
    return lambda: "\n".join(message["content"] for message in model.requests[-1]["messages"][1:])


@pytest.fixture
def run_cells(model):
    """Has the model run these cells and then answer. Returns the cells."""

    def run(session, *codes, **options):
        model.steps += [*(Say(code=code) for code in codes), Say("Done.")]
        result = session.run("Go.", **options)
        assert result.text == "Done."
        return result.cells

    return run
