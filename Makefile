PYTHON ?= python3
BIN := .venv/bin

.PHONY: test lint format types unit

test: lint types unit

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check

format: .venv/installed
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

types: .venv/installed
	$(BIN)/pyright

unit: .venv/installed
	$(BIN)/pytest tests/unit

.venv/installed: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements/dev.txt --editable .
	touch $@
