# Each target installs what it needs into $(VENV), at the versions in constraints.txt.
VENV ?= .venv
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$name -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null \
	&& echo $$name && break; done)

BIN := $(VENV)/bin
PINS := pyproject.toml constraints.txt
# Compiling every module of every library takes longer than installing them.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile \
	--constraint constraints.txt --editable
# So each module must be cached at its first import, or every test process would compile it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo run test test-slow test-agents check bench

help:
	@echo "make demo    a good run of a real agent, a bad one and the cause, here or in Telegram"
	@echo "make run     start the bot"
	@echo "make test    run the quick tests; test-slow and test-agents run the others"
	@echo "make check   check style, types and imports"
	@echo "make bench   run the benchmarks, or some with NAMES='webhook limits'"

# In a project of its own, so that its failures stay apart from yours.
demo: $(VENV)/.demo
	@CALL_PROJECT=demo $(BIN)/calldebug-bot run -- $(BIN)/python examples/demo.py
	@echo "What changed? In a chat, press Compare. Here: $(BIN)/calldebug-bot diff last-failed"; echo
	@$(BIN)/calldebug-bot diff last-failed --project demo

run: $(VENV)/.bot
	@$(BIN)/calldebug-bot serve

# Tests spend a third of their time waiting, so three workers suit two cores.
test: $(VENV)/.dev
	$(BIN)/python -m pytest -n 3 --dist worksteal -m 'not slow and not agents'

test-slow: $(VENV)/.dev
	$(BIN)/python -m pytest -n 3 --dist worksteal -m 'slow and not agents'

# It installs the coding agents from npm, about 1 GB, outside the checkout.
test-agents: $(VENV)/.dev
	folder=$$(tests/agents/install) && CODING_AGENTS=$$folder $(BIN)/python -m pytest -m agents

check: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-logo

bench: $(VENV)/.dev
	@$(BIN)/python -m benchmarks $(NAMES)

# Pip comes last, so a half-made environment is made again.
$(BIN)/pip:
	$(or $(PYTHON),$(error No Python from 3.11 to 3.14 was found: install one, or set PYTHON=path)) -m venv $(VENV)

$(VENV)/.bot: $(PINS) | $(BIN)/pip
	@echo "Installing the bot into $(VENV), once..."
	@$(INSTALL) .
	@touch $@

$(VENV)/.demo: $(PINS) | $(BIN)/pip
	@echo "Installing the bot and the demo's agent into $(VENV), once..."
	@$(INSTALL) '.[demo]'
	@touch $@ $(VENV)/.bot

$(VENV)/.dev: $(PINS) | $(BIN)/pip
	@echo "Installing the bot and its development tools into $(VENV), once..."
	@$(INSTALL) '.[demo,dev]'
	@touch $@ $(VENV)/.demo $(VENV)/.bot
