PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt

.PHONY: run test sparse bench

run: $(VENV)/installed
	$(BIN)/python examples/make_sample.py sample/sensors.csv
	$(BIN)/pyg-imts impute sample/sensors.csv -o sample/filled.csv

test: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# Both packages compile against the installed torch. pip keeps the wheels for the next time.
sparse: $(VENV)/installed
	$(INSTALL) --upgrade setuptools wheel ninja
	PATH="$(abspath $(BIN)):$$PATH" $(INSTALL) --no-build-isolation --editable '.[sparse]'

bench: $(VENV)/installed
	$(INSTALL) --editable '.[bench]'

$(VENV)/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable '.[dev]'
	touch $@
