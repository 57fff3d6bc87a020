# Every target sets up what it needs. To use another interpreter or virtual environment:
#   make test PYTHON=python3.11 VENV=/path/to/venv
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: help demo setup test lint format reference install-check

help:
	@echo "make demo           train a CartPole pair, check it and write its report"
	@echo "make setup          install Lookout and the development tools into $(VENV)"
	@echo "make test           run the tests"
	@echo "make lint           run ruff and mypy"
	@echo "make format         fix what ruff can"
	@echo "make reference      write docs/reference.md and docs/api.md from the code"
	@echo "make install-check  install from a wheel and from git, and train outside the checkout"

demo: $(VENV)/.lookout-installed
	@n=1; while [ -e runs/demo-$$n ]; do n=$$((n + 1)); done; run=runs/demo-$$n; \
	$(BIN)/lookout train cartpole --out $$run && $(BIN)/lookout report $$run

setup: $(VENV)/.lookout-dev-installed

# The tests start many processes, which would each compile the source where Python keeps no bytecode.
# Some only wait, for a timeout or for Ray, so three at a time keep two cores busy.
test: setup
	$(BIN)/python -m compileall -q agents app envs evaluation reward_shaping tests
	$(BIN)/python -m pytest -n 3

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

reference: setup
	$(BIN)/python -m tests.public.reference

install-check: setup
	bash .ci/install_check.sh $(BIN)/python

# An existing environment is installed into, never replaced.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Lookout needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	if [ -x $(BIN)/python ]; then $(BIN)/python -m ensurepip --default-pip; else $(PYTHON) -m venv $(VENV); fi

$(VENV)/.lookout-installed: pyproject.toml requirements.txt | $(BIN)/pip
	@echo "Installing Lookout into $(VENV). The first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --constraint requirements.txt --editable .
	@touch $@

$(VENV)/.lookout-dev-installed: pyproject.toml requirements.txt | $(BIN)/pip
	@echo "Installing Lookout and its tools into $(VENV). The first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --requirement requirements.txt --editable '.[dev]'
	@touch $@ $(VENV)/.lookout-installed
