PYTHON ?= python3
JOBS ?= auto
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q --numprocesses $(JOBS) --maxprocesses 8 --dist worksteal
DEMO := How many orders were returned, what is the restocking fee, and what do the fees for those orders come to?

.PHONY: install demo bytecode test test-cluster lint bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[test]'
	@touch $@

demo: install
	$(BIN)/orchestrator run "$(DEMO)" --files examples/shop

# Where PYTHONDONTWRITEBYTECODE is set, each process that a test starts would compile the project again.
bytecode: install
	@$(BIN)/python -m compileall -q orchestrator agents capabilities contracts

test: bytecode
	$(PYTEST)

# Of the tests that `test` runs, only those whose outcome storage can change are repeated on PostgreSQL.
test-cluster: bytecode
	$(PYTEST) --cluster tests/cluster tests/journal tests/engine/test_crashes.py tests/engine/test_people.py tests/engine/test_once.py \
		tests/capabilities/test_databases.py

lint: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[lint]'
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install .venv-peers/installed
	$(BIN)/python -m benchmarks.overhead .venv-peers/bin/python

.venv-peers/installed: benchmarks/overhead/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	@touch $@
