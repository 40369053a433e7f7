PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: install reports figures lab bench lint test test-all

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

reports: install
	$(BIN)/voxspace run

lab: install
	$(BIN)/jupyter lab notebooks/start_here.ipynb

figures: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[whisper]"
	$(BIN)/voxspace run lfda tfpc fpca language_systems speaker_systems --preset open --out reports/open --markdown figures
	$(BIN)/python scripts/update_readme.py

bench: install
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/python -m pip install --quiet metric-learn==0.7.0 "scikit-learn==1.7.*" kaldi-native-fbank==1.24.0
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[whisper]" torch==2.16.0 transformers==5.27.1
	$(BIN)/python -m benchmarks --write

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 2 -m "not slow"

test-all: test
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow
