PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test setup

demo: .venv/.core
	$(BIN)/unbraid demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
		$(BIN)/pytest -n auto --maxprocesses 4

setup: .venv/.everything

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

# Compiling all of PyTorch takes a minute, so the tests compile only what they import.
.venv/.everything: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile -e ".[deep,cluster,onnx,pkcs11,postgres,dev]"
	touch $@ .venv/.core
