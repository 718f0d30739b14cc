# Needs Python 3.11 or later. Everything is installed under .tools/ and .venv/, at the versions in uv.lock.
PYTHON ?= python3
UV := .tools/uv/bin/uv
BIN := .venv/bin

.PHONY: demo serve stack benchmark test lint install develop

demo: install
	@$(BIN)/memwarden demo

serve: install
	@$(BIN)/memwarden serve

stack: develop
	@$(BIN)/python deploy/local_stack.py $(ARGS)

test: develop
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(UV)
	@$(UV) sync --quiet --locked --inexact --all-extras --no-dev --compile-bytecode --python $(PYTHON)

develop: $(UV)
	@$(UV) sync --quiet --locked --inexact --all-extras --compile-bytecode --python $(PYTHON)

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "memwarden needs Python 3.11 or later: make PYTHON=python3.11")'
	@echo "Setting up in .venv/ ..." >&2
	@$(PYTHON) -m venv .tools/uv
	@.tools/uv/bin/pip install --quiet --disable-pip-version-check 'uv>=0.13,<0.14'

# The peers get an environment of their own. SqliteStore needs a Python that loads SQLite extensions, such as Debian's.
benchmark: $(UV)
	@test -f "$(DATA)/locomo.jsonl" || { echo "Give a folder that holds locomo.jsonl: make benchmark DATA=FOLDER" >&2; exit 1; }
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .tools/peers
	$(UV) pip install --quiet --compile-bytecode --python .tools/peers --editable '.[postgres]' --requirements benchmarks/requirements.txt
	@.tools/peers/bin/python -c 'import en_core_web_lg' 2>/dev/null || \
		.tools/peers/bin/python -m spacy download en_core_web_lg || { \
		echo "Stock Presidio needs spaCy's en_core_web_lg, and GitHub did not give it. conda-forge has it too:"; \
		echo "  micromamba create -y -p .tools/spacy -c conda-forge --no-deps spacy-model-en_core_web_lg"; \
		echo "  find .tools/spacy -name 'en_core_web_lg*' -prune -exec cp -R {} $$(echo .tools/peers/lib/python*/site-packages) ';'"; \
		echo "Then run make benchmark again."; exit 1; } >&2
	.tools/peers/bin/python -m benchmarks $(DATA) $(ARGS)
