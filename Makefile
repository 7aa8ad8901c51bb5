PYTHON ?= python3
BIN := .venv/bin
NODE_MODULES := workbench/node_modules/.package-lock.json
PEERS := $(foreach peer,peers fasterrisk aces autogluon,.venv-$(peer)/.installed)
# "cpu" leaves out about 3 GB of CUDA libraries. "gpu" keeps them.
DEVICE ?= cpu
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: install demo test acceptance lint bench charts workbench constraints

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
ifeq ($(DEVICE),cpu)
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps --retries 0 --timeout 10 \
		--index-url $(TORCH_CPU_INDEX) torch 2>/dev/null \
		|| echo "torch's CPU index can't be reached, so torch comes from the usual index, with its CUDA libraries."
endif
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# DATA=file.csv OUTCOME=column runs it on your own cohort. Both reach it through the environment.
demo: install
	@$(BIN)/python -m plurisk.cli.demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

# Long runs at full size. Most need PLURISK_OPEN_DATA.
acceptance: install
	$(BIN)/pytest -m acceptance --capture no

lint: install $(NODE_MODULES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd workbench && npm run --silent check

# ONLY="search cox" runs some of them.
bench: install $(if $(filter-out gpu,$(or $(ONLY),all)),$(PEERS))
	$(BIN)/python -m benchmarks $(ONLY)

# FasterRisk's, ACES's and AutoGluon's pins clash with the other peers'.
.venv-peers/.installed: benchmarks/peers/requirements.txt
.venv-fasterrisk/.installed: benchmarks/peers/fasterrisk.txt
.venv-aces/.installed: benchmarks/peers/aces.txt
.venv-autogluon/.installed: benchmarks/peers/autogluon.txt
$(PEERS):
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

# Bundle the reports' chart libraries again. It needs npm.
charts: install
	$(BIN)/python tools/bundle_charts.py

# Build the workbench's committed files from their source. It needs npm.
workbench: $(NODE_MODULES)
	cd workbench && npm run --silent types && npm run --silent format && npm run --silent build

$(NODE_MODULES): workbench/package-lock.json
	cd workbench && npm ci --ignore-scripts --no-audit --no-fund --loglevel error

# Pin what .venv holds now, without build tags such as +cpu.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+[a-z0-9.]*$$//' > constraints.txt
