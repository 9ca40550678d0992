PYTHON ?= python3
EVERYDAY = coding_agents reward_memory plans workspace
TOX = .tox/runner/bin/tox

.PHONY: demo test bench real-model

demo: .venv/installed
	.venv/bin/loopx demo

# Arguments for pytest go in ARGS, as in: make test ARGS="tests/test_proof.py -x"
test: $(TOX)
	$(TOX) run -- $(ARGS)

# One benchmark: make bench ARGS=core_loop
bench: $(TOX)
	$(TOX) run -e bench,rivals -- $(ARGS)

# Agent OS and a study reply on a small real model. It needs llama.cpp's llama-server on PATH, and
# rewrites the recordings that `make test` replays.
real-model: $(TOX)
	$(TOX) run -e real-model -- $(ARGS)

# One pip command for the core and the plugins, so that pip takes each of them from its path.
.venv/installed: pyproject.toml $(EVERYDAY:%=plugins/%/pyproject.toml)
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -e . $(EVERYDAY:%=-e plugins/%)
	touch $@

$(TOX):
	$(PYTHON) -m venv .tox/runner
	.tox/runner/bin/python -m pip install --quiet --no-compile tox tox-uv
