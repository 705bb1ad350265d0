PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin

# The tests start hundreds of processes, and each would otherwise compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick lint

demo: .venv/installed
	@exec $(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)' --editable '.[service,runner,embedded]'
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet '$(TORCH)' --editable '.[dev]'
	touch $@
