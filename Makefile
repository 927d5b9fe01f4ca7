PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --quiet --constraint constraints.txt

# Many tests wait for a server or a time limit, so there is a worker more than there are cores.
WORKERS ?= $(shell expr $$(nproc) + 1)
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m pytest --numprocesses $(WORKERS) --dist worksteal
# A test is left out if the machine lacks what it needs. With NO_SKIPS=1, as in CI, it fails instead.
PYTEST += $(if $(NO_SKIPS),--no-skips)

.PHONY: install tools demo test quick matrix lint docs

# A strict editable install links file by file, so it is redone each time: files may have been added.
install: $(VENV)/.dependencies
	$(PIP) --no-deps --no-build-isolation --editable . --config-settings editable_mode=strict

# The programs that some tests drive. Only this target installs system packages.
tools:
	bash .ci/tools
	bash .ci/node-tools

demo: install
	$(BIN)/debugloop demo

test: install
	$(PYTEST) -m "not matrix"

# The tests of plain logic, which start no test run.
quick: install
	$(PYTEST) tests/edits tests/languages tests/released tests/session

# More kinds of project and of fault, for each real test runner, and its oldest and newest release.
matrix: install
	bash .ci/releases
	$(PYTEST) -m matrix

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p debugloop.agent -p debugloop.graphs -p debugloop.app
	$(BIN)/lint-imports --no-cache
	$(BIN)/python docs/generate.py --check

# Rewrites the reference for commands and settings, the session's schema and the drawing of the graph.
docs: install
	$(BIN)/python docs/generate.py

$(VENV)/.dependencies: pyproject.toml constraints.txt
	@echo "Installing into $(VENV); this takes a minute or two."
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade pip setuptools
	$(PIP) --editable '.[local,dashboard,mcp,improve,cluster,dev]' --config-settings editable_mode=strict
	touch $@
