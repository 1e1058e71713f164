PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/for-demo
	@mkdir -p demo
ifndef FILE
	$(BIN)/python examples/survey.py demo/synthetic-survey.csv
endif
	$(BIN)/cliquewise learn "$${FILE:-demo/synthetic-survey.csv}" -o demo/model.json --report demo/report.html

test: lint
	$(BIN)/python -m compileall -q src  # as pip does on installing; many tests start a process
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: .venv/for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
ifneq ($(shell command -v npm),)
	npm install --silent --no-audit --no-fund
	npm run --silent lint
else
	@echo "npm is not installed, so the report page's script and styles were not linted."
endif

bench: .venv/for-tests
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/for-demo: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt -e '.[draw]'
	@touch $@

.venv/for-tests: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@
