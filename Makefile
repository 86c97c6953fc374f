# Every target sets up what it needs in .venv. For another Python: make test PYTHON=python3.13
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
# The slow tests come first, and are dealt out singly, so that all workers end together.
PYTEST := $(BIN)/python -m pytest --quiet --numprocesses auto --maxschedchunk 1
# The tests start thousands of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo agents monitor test quick matrix verdicts coverage lint site generate bench simulate javascript windows references

demo: $(VENV)/ready
	@$(BIN)/python -m tests.demo

monitor: $(VENV)/ready
	@$(BIN)/python -m tests.monitor_demo

# Real agents from npm, against a mock model. For only some: make agents AGENTS="claude codex"
agents: $(VENV)/ready
	$(BIN)/python -m tests.real_agents $(AGENTS)

test: $(VENV)/ready
	$(PYTEST)

quick: $(VENV)/ready
	$(PYTEST) -m "not slow and not matrix" tests

matrix: $(VENV)/ready
	$(PYTEST) -m matrix

verdicts: $(VENV)/ready
	rm -f tests/data/host-verdicts.json
	RECORD_VERDICTS=1 $(BIN)/python -m pytest --quiet -m matrix -k '[live'

coverage: $(VENV)/ready
	@rm -rf .coverage_cache && mkdir .coverage_cache
	SDK_TESTS_COVERAGE="$(CURDIR)/.coverage_cache" $(PYTEST)
	@$(BIN)/python -m tests.support.merge_coverage .coverage_cache
	@$(BIN)/coverage report

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

javascript:
	cd javascript && npm install --silent --no-package-lock && npm run check

windows: $(VENV)/ready
	VENV=$(VENV) tests/windows/wine.sh python -m pytest --quiet -m "not slow and not matrix" tests

site: $(VENV)/site
	$(BIN)/mkdocs build --strict
	$(BIN)/pytest --quiet tests/browser

generate: $(VENV)/ready
	$(BIN)/python docs/generate.py

simulate: $(VENV)/ready
	$(BIN)/python -m tests.simulation --seeds 20000

bench: $(VENV)/ready
	@$(INSTALL) --group bench
	$(BIN)/python benchmarks/run.py

# What the GitHub connector is checked against. After 0.12.2, `emulate` is another author's package.
references:
	npm install --silent --ignore-scripts --no-package-lock --no-save --prefix .tools/npm \
		@octokit/openapi@24.0.0 @octokit/graphql-schema@16.0.0 emulate@0.12.2

$(VENV)/site: $(VENV)/ready
	$(INSTALL) --group docs --group browser
	@touch $@

$(VENV)/ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	test -x $(BIN)/uv || { $(BIN)/python -m ensurepip >/dev/null && $(BIN)/python -m pip install --quiet uv; }
	$(INSTALL) --compile-bytecode --editable '.[all]' --group dev
	@touch $@
