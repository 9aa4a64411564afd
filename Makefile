PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
NPM_INSTALL := npm ci --loglevel=error --prefer-offline --no-audit --no-fund --ignore-scripts
PINNED_PROTOS := tests/compatibility/protos.binpb

# Where this is set, as in many images, each of the tests' hundreds of processes would compile Hermes anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup test test-quick lint format demo bench load chaos simulate chain upgrade fixtures surface proto pins local-model peers mcp-conformance

setup: .venv/.installed

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Hermes needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/.installed: pyproject.toml requirements/dev.txt | $(BIN)/uv
	$(INSTALL) --requirements requirements/dev.txt --editable .
	@$(BIN)/python -m compileall -q services tool_sdk/python
	@touch $@

# What serves the small real model of the demo and the tests, and its tokenizer. The product does not need it.
local-model: .venv/.local-model

.venv/.local-model: requirements/local-model.txt .venv/.installed
	$(INSTALL) --requirements requirements/local-model.txt
	@touch $@

# Other people's MCP clients, for the tests of `/mcp`: LangGraph, the OpenAI Agents SDK and the TypeScript client.
peers: setup
	$(BIN)/python -m benchmarks.environments peers
	cd tests/peers/typescript && $(NPM_INSTALL)
	cd tests/peers/axe && $(NPM_INSTALL)

# MCP's own conformance suite, against Hermes on loopback. It needs Node 22.
mcp-conformance: setup
	cd tests/peers/conformance && $(NPM_INSTALL)
	$(BIN)/python -m tests.peers.conformance

# A third worker fills the time that others wait, and one that runs out of tests takes over those of another.
test: setup
	$(BIN)/pytest --numprocesses 3 --dist worksteal

# It needs no servers, and tests/support/quick.py says which tests it skips.
test-quick: setup
	$(BIN)/pytest --quick --numprocesses 3 --dist loadgroup

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/buf breaking --against $(PINNED_PROTOS)
	$(BIN)/python scripts/generate_proto.py --check

format: setup
	$(BIN)/ruff check --fix --quiet --exit-zero .
	$(BIN)/ruff format .

# The demo says so, and goes on with a scripted model, if the real one cannot be installed.
demo: setup
	-@test -n "$$LLM_BASE_URL$${LLM_API:+$$LLM_MODEL}" || $(MAKE) --silent local-model
	@$(BIN)/python -m examples.demo

bench: local-model
	$(BIN)/python -m benchmarks.standard_run
	$(BIN)/python -m benchmarks.start_up
	$(BIN)/python -m benchmarks.streamed_reply
	$(BIN)/python -m benchmarks.router_scale
	$(BIN)/python -m benchmarks.large_inputs
	$(BIN)/python -m benchmarks.policy_cost
	$(BIN)/python -m benchmarks.store_scale
	$(BIN)/python -m benchmarks.stored_bytes
	$(BIN)/python -m benchmarks.tokens
	$(BIN)/python -m benchmarks.recall
	$(BIN)/python -m benchmarks.two_steps
	$(BIN)/python -m benchmarks.mcp_proxy

load: setup
	$(BIN)/python -m benchmarks.under_load

# Such as: make chaos CHAOS="--seed 7 --faults 100"
chaos: setup
	$(BIN)/python -m tests.chaos $(CHAOS)

# Such as: make simulate SIMULATE="--seed 7"
simulate: setup
	$(BIN)/python -m tests.simulation $(SIMULATE)

# Such as: make chain CHAIN="--rabbitmq --messages 1000"
chain: setup
	$(BIN)/python -m tests.chaos.chain $(CHAIN)

# Upgrades a running mesh of the first release, which it installs from git's history.
upgrade: setup
	$(BIN)/pytest --verbose tests/compatibility/upgrade.py

# Writes the stores of the unreleased format anew, after a change to its tables.
fixtures: setup
	$(BIN)/python -m tests.compatibility.format_2

surface: setup
	$(BIN)/python -m tests.compatibility.surface
	$(BIN)/buf breaking --against $(PINNED_PROTOS)
	$(BIN)/buf build --exclude-source-info --output $(PINNED_PROTOS)
	$(BIN)/hermes schema > docs/config.schema.json

proto: setup
	$(BIN)/python scripts/generate_proto.py

pins: | $(BIN)/uv
	$(PIN) pyproject.toml --all-extras --group dev --output-file requirements/dev.txt
	$(PIN) --group local-model --constraints requirements/dev.txt --output-file requirements/local-model.txt
