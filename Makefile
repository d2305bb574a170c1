# book/reference/running.md explains each target.

PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
TOOL := $(BIN)/python tools/chapters.py

.PHONY: book pdf test test-install test-libm lint refresh rerun site lab bench clean

book: $(READY)
	$(TOOL) book $(foreach setting,$(SET),'$(setting)')

pdf: $(READY) $(if $(SITE),,site)
	$(BIN)/python tools/pdf.py $(or $(SITE),_build/preview/html)

test: $(READY)
	$(BIN)/python -m pytest -n 2 --dist loadfile

test-install: $(READY)
	$(BIN)/python -m pytest -m install tests/test_install.py

test-libm: $(READY)
	$(BIN)/python -m pytest -m libm tests/test_libm.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

refresh: $(READY)
	$(TOOL) refresh $(CHAPTER)

rerun: $(READY)
	$(TOOL) rerun $(CHAPTER) $(foreach setting,$(SET),'$(setting)')

site: $(READY)
	$(TOOL) site $(CHAPTER)

lab: $(READY)
	$(TOOL) lab

bench: $(READY)
	$(BIN)/python -m pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(ONLY)

clean:
	rm -rf .venv _build

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11, 5) <= sys.version_info < (3, 15) else \
		"PYTHON must be version 3.11.5 to 3.14, as in: make book PYTHON=python3.14")'
	$(PYTHON) -m venv .venv

$(READY): requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
