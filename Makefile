PYTHON ?= python3
JOBS ?= 2
BIN := .venv/bin
INSTALLER ?= $(BIN)/pip install --quiet --disable-pip-version-check
LOWEST := build/lowest
EXTRAS := cluster,service,docs,dev

# The tests start many processes, and each would compile the package's source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup quickstart test test-slow test-long test-lowest lint docs

setup: .venv/dev.stamp .venv/compiled.stamp

quickstart: .venv/compiled.stamp
	$(BIN)/geopac run workflows/quickstart.toml --archive results
	$(BIN)/geopac complexity results quickstart --eps 0.1 --delta 0.05
	$(BIN)/geopac report results quickstart -o report.html

test: setup
	$(BIN)/pytest -n $(JOBS) --dist loadfile -m "not slow"

test-slow: setup
	$(BIN)/pytest -n $(JOBS) --dist loadfile -m "slow and not long"

test-long: setup
	$(BIN)/pytest -n $(JOBS) --dist loadfile -m long
	$(BIN)/python -m benchmarks.faults --kills 6

# Each release of Numba would overwrite the other's cache, so this has its own. Old libraries
# use what the newest of their own dependencies deprecate, which is no failure.
test-lowest:
	$(PYTHON) -m venv --clear --without-pip $(LOWEST)
	.ci/uv-install --python $(LOWEST) --resolution lowest-direct --editable ".[$(EXTRAS)]"
	NUMBA_CACHE_DIR="$(CURDIR)/$(LOWEST)-numba" $(LOWEST)/bin/pytest -n $(JOBS) --dist loadfile \
		-m "not slow" -W ignore::DeprecationWarning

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
	$(INSTALLER) --editable .
	echo "$(CURDIR)" > $@

.venv/compiled.stamp: .venv/base.stamp
	@echo "Compiling the search, which takes about a minute."
	$(BIN)/python -c "import geopac_dist.study.trial, geopac_dist.geometry.jit as jit; jit.warm_up()"
	touch $@

.venv/dev.stamp: .venv/base.stamp
	$(INSTALLER) --editable ".[$(EXTRAS)]"
	touch $@
