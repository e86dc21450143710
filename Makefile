PYTHON ?= python3
BIN := .venv/bin
# PyTorch goes in first and by itself, so that pip can take a CPU build where one is on offer.
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo app test check

demo: .venv/installed-train
	$(BIN)/aspectra demo

app: .venv/installed-app
	$(BIN)/aspectra app

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch==2.13.0
	$(PIP) --constraint constraints.txt --editable '.[$*]'
	touch $@
