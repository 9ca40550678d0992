"""The real `claude`, `codex` and `opencode`, talking to a scripted model on loopback.

Import the fixtures `scripted_model` and `real_agent` into a `conftest.py`. Then:

    claude = real_agent("claude", [{"shell": "echo hi > a.txt"}, {"say": "Done."}])
    subprocess.run([claude.path, "-p", ...])

The steps of a script are described in ../shared/providers/scripted_model_server.py.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

KEPT_VARIABLES = ("HOME", "LOOPX_HOME", "GIT_CONFIG_NOSYSTEM", "PYTEST_CURRENT_TEST")


class Model(NamedTuple):
    url: str
    log: Path

    @property
    def exchanges(self):
        """Every model request so far, as `{"path", "step", "request"}`."""
        return [json.loads(line) for line in self.log.read_bytes().split(b"\n")[:-1]]

    @property
    def requests(self):
        """The bodies of the requests that took a step. One for a session's title takes none."""
        return [each["request"] for each in self.exchanges if each["request"].get("tools")]

    @property
    def tokens(self):
        """How many tokens were served."""
        steps = (each["step"] for each in self.exchanges)
        answers = (step for step in steps if not step.keys() & {"error", "hang"})
        return sum(
            sum({"input": 100, "output": 20, **a.get("usage", {})}.values()) for a in answers
        )


class Agent(NamedTuple):
    path: str
    model: Model


@pytest.fixture
def scripted_model(shared, tmp_path_factory):
    """`scripted_model(steps)` is a `Model` that plays them until the test ends."""
    source, servers = shared("providers/scripted_model_server.py"), []

    def start(steps):
        folder = tmp_path_factory.mktemp("model")
        script, log = folder / "script.json", folder / "requests.jsonl"
        script.write_text(json.dumps(steps))
        log.touch()
        argv = [sys.executable, "-S", source, script, "--log", log]
        servers.append(server := subprocess.Popen(argv, stdout=subprocess.PIPE))
        return Model(f"http://127.0.0.1:{int(server.stdout.readline())}", log)

    yield start
    for server in servers:
        with server:
            server.kill()


@pytest.fixture
def real_agent(program, scripted_model, loopx_home, tmp_path_factory, monkeypatch):
    """`real_agent(name, steps)` puts that program on PATH, with a dummy key and its own model.

    The test's environment is emptied first, so any process that it starts is set up. With
    `subscription=True`, `claude` has a subscription's token in place of an API key.
    """
    installed = {name: program(name) for name in _SETUPS}
    for name in set(os.environ).difference(KEPT_VARIABLES):
        monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("agents") / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{Path(sys.executable).parent}:/usr/bin:/bin")

    def set_up(name, steps, **options):
        if not (link := folder / name).exists():
            link.symlink_to(installed[name])
        model = scripted_model(steps)
        for variable, value in _SETUPS[name](model.url, **options).items():
            monkeypatch.setenv(variable, value)
        return Agent(str(link), model)

    return set_up


def _claude(url, subscription=False):
    return {
        "ANTHROPIC_BASE_URL": url,
        "CLAUDE_CODE_OAUTH_TOKEN" if subscription else "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "BUN_JSC_useDFGJIT": "0",  # A run is too short for its optimising compiler to pay.
    }


def _codex(url):
    config = Path.home() / ".codex" / "config.toml"
    config.parent.mkdir(exist_ok=True)
    config.write_text(f"""\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false
apps = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0
""")
    return {"SCRIPTED_KEY": "dummy"}


def _opencode(url):
    priced = {"cost": {"input": 3, "output": 15}, "limit": {"context": 200_000, "output": 8000}}
    scripted = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {"m": priced, "other": priced},
    }
    config = {
        "model": "scripted/m",
        "enabled_providers": ["scripted"],
        "provider": {"scripted": scripted},
        "permission": {"bash": "ask", "edit": "ask"},
        "autoupdate": False,
        "share": "disabled",
    }
    offline = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    return {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "npm_config_offline": "true",
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in offline},
    }


_SETUPS = {"claude": _claude, "codex": _codex, "opencode": _opencode}
