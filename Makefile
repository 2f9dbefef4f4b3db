PYTHON ?= python3
BIN := .venv/bin
VENV := .venv/installed
BED := $(BIN)/python -m tests.testbed
FAULTS ?= 500
MINUTES ?= 60

# A module's tests share their machines, so a module stays in one process. Much of it is waiting.
SIDE_BY_SIDE := --numprocesses 3 --dist loadfile --no-loadscope-reorder
BED_TESTS := pytest $(SIDE_BY_SIDE) --durations=25 tests/machine tests/integration

export KICKER_DEBIAN ?= $(DEBIAN)

# What it takes to make a venv, and to build systemd-python in it.
VENV_PACKAGES := python3-venv python3-dev gcc libc6-dev libsystemd-dev pkg-config
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: help test test-slow lint format types unit versions lifecycle machine integration soak
.PHONY: testbed pack demo picture chaos false-alarms bench

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' Makefile

test: lint types unit ## Lint, check types, and test every feature
	$(BED) --skip-if-unable -- $(BED_TESTS) -m 'not slow and not soak'

test-slow: versions ## Run the other tests: long ones, and repeats on other versions and on Debian 13
	$(BED) --skip-if-unable --no-bed -- pytest tests/bed_lifecycle
	$(BED) --skip-if-unable -- $(BED_TESTS) -m 'slow and not soak'

lint: $(VENV) ## Check style
	$(BIN)/ruff check
	$(BIN)/ruff format --check

format: $(VENV) ## Fix style
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

types: $(VENV) ## Check types
	$(BIN)/pyright
	$(BIN)/mypy

unit: $(VENV) ## Run the tests that need no machine [ARGS='pytest options']
	$(BIN)/pytest --numprocesses 2 --durations=10 tests/unit $(ARGS)

versions: $(VENV) ## Run the library's unit tests on the oldest and newest Python and ops [ARGS=...]
	$(BIN)/python -m tests.versions $(ARGS)

lifecycle: $(VENV) ## Check that a test bed runs alone and leaves nothing behind [ARGS=...]
	$(BED) --no-bed -- pytest tests/bed_lifecycle $(ARGS)

machine: $(VENV) ## Run the tests on real systemd, snapd and Kubernetes [ARGS=...] [DEBIAN=13]
	$(BED) -- pytest $(SIDE_BY_SIDE) tests/machine $(ARGS)

integration: $(VENV) ## Run the tests that deploy charms [ARGS=...] [DEBIAN=13] [CONTROLLER=your-own]
	$(BED) $(if $(CONTROLLER),--controller $(CONTROLLER)) -- pytest \
		$(if $(CONTROLLER),,$(SIDE_BY_SIDE)) tests/integration $(ARGS)

soak: $(VENV) ## Run the test that holds the machine lock for 15 minutes
	$(BED) --only juju -- pytest -m soak tests/machine

# RUN goes through the environment, so that its quotes and dollar signs reach the shell intact.
unexport RUN
testbed: export TESTBED_RUN := $(value RUN)
testbed: $(VENV) ## Open a shell in a test bed [RUN='command'] [ONLY=machines,juju,snap,charms] [DEBIAN=13]
	@$(BED) $(if $(ONLY),--only $(ONLY)) $(if $(value RUN),-- bash -c "$$TESTBED_RUN")

pack: $(VENV) ## Pack every charm under charm/ into dist/
	@$(BIN)/python -m tests.testbed.packing

demo: $(VENV) ## Deploy a cluster in a test bed and watch its status [SCENE=name]
	@$(BED) -- python -m tests.demo $(SCENE)

picture: $(VENV) ## Play the demo, and draw docs/demo.svg from it
	@$(BED) -- python -m tests.demo.picture

chaos: $(VENV) ## Check for harm and stale statuses under random faults [FAULTS=500] [PRINCIPAL_FAULTS=n] [SEED=n]
	@$(BED) --only juju -- python -m tests.chaos --faults $(FAULTS) $(if $(SEED),--seed $(SEED)) \
		$(if $(PRINCIPAL_FAULTS),--principal-faults $(PRINCIPAL_FAULTS))

false-alarms: $(VENV) ## Check that Debian's servers, idle and under load, raise no alarm [MINUTES=60]
	@$(BED) --only juju,charms -- python -m tests.false_alarms --minutes $(MINUTES)

bench: $(VENV) ## Measure latency and cost [ARGS=...]
	@$(BED) -- python -m tests.benchmark $(ARGS)

$(VENV): pyproject.toml requirements/dev.txt
	@command -v $(PYTHON) >/dev/null || { echo 'installing python3, with apt' >&2; \
		$(SUDO) apt-get update; $(SUDO) apt-get install --yes python3; }
	@! command -v apt-get >/dev/null || $(PYTHON) -B -c \
		'import sys, tests.testbed.host as host; host.require_packages(*sys.argv[1:])' $(VENV_PACKAGES)
	@echo 'installing Python packages into .venv' >&2
	@[ -x $(BIN)/python ] || $(PYTHON) -m venv .venv
	@[ -x $(BIN)/uv ] || { $(BIN)/python -m ensurepip >/dev/null && $(BIN)/python -m pip install --quiet uv; }
	@$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		-r requirements/dev.txt --editable .
	@touch $@
