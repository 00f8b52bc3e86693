PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: run test pytest lint chromium

run: $(READY)
	$(BIN)/tailscope $(ARGS)

test: $(READY)
	$(MAKE) -j 2 lint pytest

# Two test processes with one maths thread each; more threads than cores would spin against each other.
pytest: chromium
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The browser tests use the Chromium on PATH, or else Playwright's own.
chromium: $(READY)
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && command -v apt-get && apt-get update -qq && apt-get install -y -qq chromium; } \
		|| $(BIN)/playwright install chromium

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt
	$(BIN)/pip install --no-deps --no-build-isolation -e .
	touch $@
