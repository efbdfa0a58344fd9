BIN := .venv/bin
READY := .venv/.ready

.PHONY: quickstart lab test test-quick pytest check env

quickstart: env
	@$(BIN)/kafkabench run params/quickstart.yml
	@echo 'These records were made up. For the bill of your own, one on each line of a file:'
	@echo '  $(BIN)/kafkabench run params/quickstart.yml --set workloads.ingest.producers.files="$$PWD/messages.jsonl"'

lab: env
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab --LabApp.default_url=/lab/tree/notebooks/00_start.ipynb --allow-root

test: env
	@$(MAKE) --no-print-directory -j2 check pytest

test-quick: env
	@$(MAKE) --no-print-directory -j2 check pytest MARKS='not kafka and not slow'

pytest: env
	$(BIN)/pytest -n 2 --dist loadgroup -m '$(MARKS)'

check: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

env: $(READY)

$(READY): environment.yml pyproject.toml scripts/make-env.sh
	@sh scripts/make-env.sh
	@touch $@
