# Spark Connect and Sail. They need a newer pyspark than .venv/ has, so they have an environment.
.PHONY: setup-sail setup-engines test-sail sail-part-others test-connect lock-engines

ENGINES := $(VENV)/engines
ENGINES_INSTALL := $(ENGINES)/bin/python -m pip install --quiet --disable-pip-version-check
ENGINES_PYTEST := $(CURDIR)/$(ENGINES)/bin/python -m pytest
# Sail keeps some memory for each SQL expression that it parses, so these folders of tests/ each get
# a process. The longest come first, so that no core waits long at the end.
SAIL_FOLDERS := ingest sources engine init end_to_end scoring anomalies
LONG_SAIL_FOLDERS := init engine
SAIL_PARTS := sail-part-others $(SAIL_FOLDERS:%=sail-part-%)
SAIL_PYTEST = $(ENGINES_PYTEST) --engine sail -q -m "$(MARKS)"

test-sail: setup-engines setup-run ## Run the tests that Sail can run
	@+$(TWO_AT_A_TIME) $(SAIL_PARTS)

sail-part-others:
	$(SAIL_PYTEST) $(SAIL_FOLDERS:%=--except-folder=%) $(ARGS) $(OR_NONE_CHOSEN)

sail-part-%:
	$(SAIL_PYTEST) --only-folder=$* $(ARGS) $(OR_NONE_CHOSEN)

test-connect: setup-engines setup-run ## Run the oracles on a Spark Connect server that the tests start
	$(ENGINES_PYTEST) --engine connect $(ARGS)

setup-sail: $(ENGINES)/sail.installed ## Make .venv/engines/ with only churn-etl, Sail and the model's libraries

setup-engines: $(ENGINES)/installed ## Add the tests' tools to .venv/engines/

lock-engines:
	$(LOCK) requirements/engines.in -o requirements/engines.txt

$(ENGINES)/sail.installed: requirements/engines.txt pyproject.toml | $(VENV)/pyvenv.cfg
	@echo "Installing churn-etl and Sail in $(ENGINES)/ (about 1.3 GB)"
	@$(SYSTEM_PYTHON) -m venv $(ENGINES)
	@$(ENGINES_INSTALL) -c $< --editable '.[sail,model]'
	@touch $@

$(ENGINES)/installed: requirements/engines.txt | $(ENGINES)/sail.installed
	@echo "Installing the tests' tools in $(ENGINES)/"
	@$(ENGINES_INSTALL) -r $<
	@touch $@
