PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --quiet --constraint constraints.txt

.PHONY: install demo test lint

# A strict editable install links file by file, so it is redone each time: files may have been added.
install: $(VENV)/.dependencies
	$(PIP) --no-deps --no-build-isolation --editable . --config-settings editable_mode=strict

demo: install
	$(BIN)/debugloop demo

test: install $(VENV)/.tools
	env -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m pytest --numprocesses auto --dist worksteal

lint: install $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p debugloop.agent -p debugloop.graphs -p debugloop.app

$(VENV)/.dependencies: pyproject.toml constraints.txt
	@echo "Installing into $(VENV); this takes a minute or two."
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade pip setuptools
	$(PIP) --editable '.[local,dashboard,mcp,cluster,dev]' --config-settings editable_mode=strict
	touch $@

$(VENV)/.tools: .ci/tools $(VENV)/.dependencies
	bash .ci/tools
	touch $@
