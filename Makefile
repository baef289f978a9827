# The interpreter that makes the virtual environment: Python 3.10 to 3.13.
SYSTEM_PYTHON ?= python3
VENV := .venv
PYTHON := $(VENV)/bin/python
PIP_INSTALL := $(PYTHON) -m pip install --quiet --disable-pip-version-check
LOCK := uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate
WORKERS := --numprocesses 2 --dist loadgroup
TWO_AT_A_TIME = $(MAKE) --no-print-directory --keep-going --jobs 2 --output-sync
# Which tests the parts of the suite run, in the syntax of `pytest -m`.
MARKS := not platform
# ARGS may choose no test of some part of the suite. For that part, pytest then exits 5.
OR_NONE_CHOSEN = $(if $(ARGS),|| test $$? = 5)

# The tests already fill both cores, and spinning BLAS threads would only slow them.
test test-long test-spark test-quick test-sail: export OPENBLAS_NUM_THREADS := 1
# The tests start many Python processes. Without bytecode, each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
# Read when a recipe runs, since set-up may have just installed the JDK.
MACHINE_JAVA_HOME := $(JAVA_HOME)
OWN_JAVA_HOME := $(CURDIR)/$(VENV)/jdk/lib/jvm
export JAVA_HOME = $(shell test -x "$(OWN_JAVA_HOME)/bin/java" \
	&& echo "$(OWN_JAVA_HOME)" || echo "$(MACHINE_JAVA_HOME)")

.DEFAULT_GOAL := help
.PHONY: help setup setup-run demo test test-long spark-part test-spark test-quick lint docs archive benchmark lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z][a-z0-9-]*:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: setup-sail ## Generate data, run the ETL, and say where the results are; needs no Java
	@$(ENGINES)/bin/churn-etl demo $(ARGS)

test: setup setup-engines ## Run all but the long tests, most of them on Sail; ARGS go to pytest
	@+$(TWO_AT_A_TIME) MARKS="$(MARKS) and not long" spark-part $(SAIL_PARTS)

test-long: setup setup-engines ## Run the long tests, such as those of the manual and in browsers
	@+$(TWO_AT_A_TIME) MARKS="$(MARKS) and long" SAIL_FOLDERS="$(LONG_SAIL_FOLDERS)" \
		spark-part $(LONG_SAIL_FOLDERS:%=sail-part-%) sail-part-others

# One process, since a second JVM would have to load and compile Spark again.
spark-part:
	$(PYTHON) -m pytest -q -m "$(MARKS) and not sail_is_enough" $(ARGS) $(OR_NONE_CHOSEN)

test-spark: setup ## Run on Spark the tests that `make test` runs only on Sail
	$(PYTHON) -m pytest $(WORKERS) -m sail_is_enough $(ARGS)

test-quick: setup ## Run the tests that start no process and no whole job
	$(PYTHON) -m pytest $(WORKERS) -m "not slow and not platform" $(ARGS)

lint: setup ## Check style, format, types and the direction of imports
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(VENV)/bin/lint-imports --no-cache --no-logo

docs: setup ## Build the manual as a site in build/site/; a broken link is an error
	$(PYTHON) -m mkdocs build --strict

archive: $(VENV)/archive.installed ## Build dist/aux_etl_code_archive.zip, for spark-submit --py-files
	@$(PYTHON) tools/archive.py

benchmark: setup ## Time the programs; LAB=folder adds the lab's, ARGS=--help lists the options
	$(PYTHON) -m benchmarks $(if $(LAB),--lab "$(LAB)") $(ARGS)

setup: setup-run $(VENV)/dev.installed ## Make .venv/ with all that development needs

setup-run: $(VENV)/run.installed ## Make .venv/ with only Spark, churn-etl and, if none fits, a JDK
	@$(PYTHON) tools/jdk.py

lock: lock-engines ## Resolve requirements/*.in again; needs uv
	$(LOCK) requirements/run.in -o requirements/run.txt
	$(LOCK) requirements/airflow.in -o requirements/airflow.txt
	$(LOCK) requirements/jdk.in -c requirements/platforms.txt -o requirements/jdk.txt
	$(LOCK) requirements/dev.in pyproject.toml -c requirements/platforms.txt \
		$(foreach extra,contacts model xlsx,--extra $(extra)) -o requirements/dev.txt

$(VENV)/pyvenv.cfg:
	@$(SYSTEM_PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit(sys.argv[1])' \
		"Python 3.10 or later is needed. Name one with: make SYSTEM_PYTHON=python3.12 ..."
	@$(SYSTEM_PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/archive.installed: requirements/run.txt | $(VENV)/pyvenv.cfg
	@$(PIP_INSTALL) -c requirements/run.txt charset-normalizer filelock jinja2 markupsafe sqlglot tomli xlsxwriter
	@touch $@

$(VENV)/run.installed: requirements/run.txt pyproject.toml | $(VENV)/archive.installed
	@echo "Installing Spark and churn-etl in $(VENV)/ (about 400 MB)"
	@$(PIP_INSTALL) -r requirements/run.txt
	@$(PIP_INSTALL) --no-deps --editable .
	@touch $@

$(VENV)/dev.installed: requirements/dev.txt | $(VENV)/run.installed
	@echo "Installing the development tools in $(VENV)/"
	@$(PIP_INSTALL) -r requirements/dev.txt
	@touch $@

-include deploy/platforms.mk engines.mk
