# Needs only Python 3.11 or later, and for `make lint` also npm. uv and everything else go into this folder.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

# Tests start hundreds of processes, and each would compile numpy again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo station test lint soak bench models clean

demo: .venv/.box
	$(BIN)/lineside demo $(ARGS)

# The station of docs/tutorial.md. It is taught at the line, which takes the `train` extra.
station: .venv/.train
	$(BIN)/lineside demo --station my-station $(ARGS)

test: .venv/.all
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: .venv/.all node_modules/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	node_modules/.bin/biome ci --error-on-warnings

soak: .venv/.all
	$(BIN)/pytest -s --timeout 3600 tests/soak $(ARGS)
	$(BIN)/pytest -n auto --timeout 3600 -m hypothesis --hypothesis-profile deep

# `make bench ARGS=tightening` runs one. The rivals cap numpy, so they get an environment of their own.
bench: $(UV)
	UV_PROJECT_ENVIRONMENT=.venv-bench $(UV) sync --frozen --all-extras --no-dev --group bench
	.venv-bench/bin/python -m tests.benchmarks $(ARGS)

models: .venv/.all
	$(BIN)/lineside train pattern --out exported_models/pattern.onnx
	for kind in tightening multivariate diagnosis defect; do \
		$(BIN)/lineside train $$kind --example --out exported_models/$$kind.onnx || exit; \
	done

clean:
	rm -rf .tools .venv .venv-bench node_modules

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet 'uv>=0.9'

.venv/.box: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --python .tools/bin/python --no-dev --inexact
	touch $@

.venv/.train: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --python .tools/bin/python --no-dev --inexact --extra train
	touch $@

.venv/.all: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --python .tools/bin/python --all-extras
	touch $@

node_modules/.installed: package-lock.json
	npm ci --silent
	touch $@
