PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet $(PIP_FLAGS) '$(TORCH)' --editable

# The tests start hundreds of processes, and each would otherwise compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick lint style

demo: .venv/installed
	@exec $(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest -n 3 --dist loadfile

# The logic that needs no service, worker or compiler.
quick: style
	$(BIN)/pytest -q -n 2 -m 'not postgres' tests/core tests/runners/cases tests/kernels/shared/test_plans.py

lint: style
	$(BIN)/mypy

style: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[service,runner,embedded]'
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) '.[dev]'
	touch $@
