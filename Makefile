# Each target sets up what it needs in .venv, given only Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check
# tests/gpu belongs to gpu-check.
# One thread a worker: torch's threads would fight the other worker for its core.
TEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile --ignore tests/gpu
# Without bytecode, each process that the tests start would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick gpu-check lint lint-workflows format clean

# For the flawed backtests, exit status 1 is the right result.
demo: $(VENV)/.base
	$(BIN)/audit-backtests check examples/flawed; test $$? -eq 1
	$(BIN)/audit-backtests check examples/repaired

test: $(VENV)/.dev
	$(TEST) $(PYTEST_ARGS)

# Leaves out the tests that are slow, or that download or run a language model.
test-quick: $(VENV)/.dev
	$(TEST) -m "not model and not slow" $(PYTEST_ARGS)

# FinCAD's GPU tests and timings, with no download. Without a GPU, their CPU form.
gpu-check: $(VENV)/.dev
	HF_HUB_OFFLINE=1 OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.gpu_check

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs actionlint, or micromamba or conda to fetch it.
lint-workflows: | $(BIN)/python
	VENV=$(VENV) .github/lint-workflows

format: $(VENV)/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

clean:
	rm -rf $(VENV) build dist .audit-backtests-cache .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

# torch goes first and alone, so that the extras find it there and pull in no other build.
$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(INSTALL) torch==2.13.0
	$(INSTALL) --editable ".[openai,gemini,anthropic,bedrock,local,dev]"
	touch $@ $(VENV)/.base
