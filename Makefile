.PHONY: setup demo test lint format
BIN := .venv/bin
UV := $(or $(shell command -v uv),.uv/bin/uv)

setup: .venv/.installed ## Build .venv with the package and the throttle-guard command

.uv/bin/uv:
	python3 -m venv .uv && .uv/bin/pip install --quiet uv

.venv/.installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --locked --python python3
	@touch $@

demo: setup ## Play several incidents through the real handlers, with no AWS account
	$(BIN)/throttle-guard demo

test: lint ## Lint, types, import rules, tests and synthesis
	$(BIN)/pytest -n auto

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff check --fix --quiet .
	$(BIN)/ruff format .
