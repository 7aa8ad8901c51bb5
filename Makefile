PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test acceptance lint bench charts constraints

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# DATA=file.csv OUTCOME=column runs it on your own cohort. Both reach it through the environment.
demo: install
	@$(BIN)/python -m plurisk.cli.demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Long runs at full size. Most need PLURISK_OPEN_DATA.
acceptance: install
	$(BIN)/pytest -m acceptance --capture no

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY="search cox" runs some of them.
bench: install .venv-peers/.installed
	$(BIN)/python -m benchmarks $(ONLY)

.venv-peers/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@

# Bundle the reports' chart libraries again. It needs npm.
charts: install
	$(BIN)/python tools/bundle_charts.py

# Pin what .venv holds now, without build tags such as +cpu.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+[a-z0-9.]*$$//' > constraints.txt
