PYTHON ?= python3
EVERYDAY = coding_agents reward_memory plans workspace
TOX = .tox/runner/bin/tox

.PHONY: demo test bench fakes replay soak real-model upgrade-postgres

demo: .venv/installed
	.venv/bin/loopx demo

# Arguments for pytest go in ARGS, as in: make test ARGS="tests/test_proof.py -x"
test: $(TOX)
	$(TOX) run -- $(ARGS)

# One benchmark: make bench ARGS=core_loop
bench: $(TOX)
	$(TOX) run -e bench,rivals -- $(ARGS)

# How many false finishes the judge catches. It needs node, go and cargo.
fakes: $(TOX)
	$(TOX) run -e bench -- fakes

# How much honest work it hinders: make replay CLONES=FOLDER. benchmarks/replay.py says what that holds.
replay: $(TOX)
	$(TOX) exec -e bench -- python -m benchmarks.replay $(CLONES)

# 10,000 kills, in about 15 minutes of one core. Fewer, or others: make soak ARGS="--kills 500 --seed 2"
soak: $(TOX)
	$(TOX) run -e soak -- $(ARGS)

# Agent OS and a study reply on a small real model. It needs llama.cpp's llama-server on PATH, and
# rewrites the recordings that `make test` replays.
real-model: $(TOX)
	$(TOX) run -e real-model -- $(ARGS)

# Every upgrade test on PostgreSQL. `make test` runs them all on SQLite, and some on both.
upgrade-postgres: $(TOX)
	UPGRADE_STORE=postgresql $(TOX) run -e test -- tests/test_upgrade.py tests/test_upgrade_plugins.py

# One pip command for the core and the plugins, so that pip takes each of them from its path.
.venv/installed: pyproject.toml $(EVERYDAY:%=plugins/%/pyproject.toml)
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet -e . $(EVERYDAY:%=-e plugins/%)
	touch $@

$(TOX):
	$(PYTHON) -m venv .tox/runner
	.tox/runner/bin/python -m pip install --quiet --no-compile tox tox-uv
