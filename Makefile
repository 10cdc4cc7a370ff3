PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Packages are installed uncompiled, since few of their modules are ever imported. Python compiles those, and keeps that.
unexport PYTHONDONTWRITEBYTECODE
export NO_MKDOCS_2_WARNING := 1
export DISABLE_MKDOCS_2_WARNING := true
# Which tests run. Those that download models run in CI: make test MARKS=
MARKS ?= not weights

.PHONY: demo test quick gpu serve lint reference golden

demo: .venv/examples.installed
	$(BIN)/harness run examples/painted-video/study.yaml
	$(BIN)/reportgen build
	@echo "Or run 'make serve', and open Results."

test: lint .cache/node_modules/axe-core
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 3 --dist loadgroup -m "$(MARKS)"
	$(BIN)/reportgen check
	$(BIN)/mkdocs build --strict --quiet

quick: .venv/dev.installed
	$(BIN)/pytest --quiet -n 2 tests/quick

gpu: .venv/dev.installed
	$(BIN)/python benchmarks/gpu.py

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

serve: .venv/base.installed
	$(BIN)/mkdocs serve

reference: .venv/base.installed
	$(BIN)/python docs/.reference.py

golden: .venv/dev.installed
	UPDATE_GOLDEN=1 $(BIN)/pytest --quiet tests/project/test_golden.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@

# The accessibility tests skip without it.
.cache/node_modules/axe-core:
	-npm install --silent --no-save --prefix .cache axe-core@4
