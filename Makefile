PYTHON ?= python3
BIN := .venv/bin

.PHONY: study test test-all benchmarks timings

study: .venv/installed
	@$(BIN)/legible run quick

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

test-all: test
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow

benchmarks: .venv/installed
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[benchmarks]"
	$(BIN)/python tests/benchmarks/run.py $(if $(DATA),--data "$(DATA)") $(ONLY)

timings: .venv/installed
	$(BIN)/python tests/benchmarks/interfaces.py $(if $(DATA),--data "$(DATA)") $(ONLY)

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Legible needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	@echo "Installing the pinned versions into .venv. This takes a few minutes, once."
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[dev]"
	@touch $@
