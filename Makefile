PYTHON ?= python3
BIN := .venv/bin

# The tests start many processes, and each would compile the package's source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup quickstart test test-slow lint docs

setup: .venv/dev.stamp

quickstart: .venv/base.stamp
	$(BIN)/geopac run workflows/quickstart.toml --archive results
	$(BIN)/geopac complexity results quickstart --eps 0.1 --delta 0.05
	$(BIN)/geopac report results quickstart -o report.html

test: .venv/dev.stamp
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-slow: .venv/dev.stamp
	$(BIN)/pytest -n 2 --dist loadfile -m slow

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev.stamp
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# A stamp holds the checkout's path, because a .venv that was moved or copied is stale too.
ifneq ($(shell test -x $(BIN)/python && cat .venv/base.stamp 2>/dev/null),$(CURDIR))
.PHONY: .venv/base.stamp
VENV_FLAGS := --clear
endif

.venv/base.stamp: pyproject.toml
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@echo "Compiling the search, which takes about a minute."
	$(BIN)/python -c "import geopac_dist.study.trial, geopac_dist.geometry.jit as jit; jit.warm_up()"
	echo "$(CURDIR)" > $@

.venv/dev.stamp: .venv/base.stamp
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[cluster,service,docs,dev]"
	touch $@
