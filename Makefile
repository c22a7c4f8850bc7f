PYTHON ?= python3
# PyPI's build runs on NVIDIA GPUs. For another, such as the much smaller one for CPUs:
#   make run TORCH="torch --index-url https://download.pytorch.org/whl/cpu"
TORCH ?= torch==2.13.0
BIN := .venv/bin
# By file, since a file's tests share its servers; and in order, so that the quick unit tests fill the end.
PYTEST := python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-unit test-all test-lowest lint docs bench install

run: .venv/.installed
	$(BIN)/leadsum run $(ARGS)

test: .venv/.installed-dev
	$(BIN)/$(PYTEST) -m "not slow" $(ARGS)

test-unit: .venv/.installed-dev
	$(BIN)/$(PYTEST) -m "not slow" tests/unit $(ARGS)

test-all: .venv/.installed-dev
	$(BIN)/python -m pytest $(ARGS)

# The same tests on the lowest version of each dependency that pyproject.toml allows, in a temporary environment.
test-lowest:
	set -e; env=$$(mktemp -d); trap 'rm -rf "$$env"' EXIT; \
	$(PYTHON) -m venv "$$env"; . "$$env/bin/activate"; \
	pip install --quiet uv; \
	pip install --quiet --no-deps --no-compile $(TORCH); \
	uv pip install --quiet --resolution lowest-direct --editable ".[login,perl,postgres]"; \
	uv pip install --quiet --editable ".[dev]"; \
	$(PYTEST) -m "not slow" $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed
	$(BIN)/python docs/reference.py > docs/python.md

bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

install: .venv/.installed

.venv/.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -c "import torch" 2>/dev/null || $(BIN)/python -m pip install --quiet $(TORCH)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-%: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
