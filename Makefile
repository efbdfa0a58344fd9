BIN := .venv/bin
READY := .venv/.ready

.PHONY: quickstart lab test check env

quickstart: env
	@$(BIN)/kafkabench report data/published/arm-graviton2
	@$(BIN)/kafkabench run params/quickstart.yml

lab: env
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab --LabApp.default_url=/lab/tree/notebooks/00_start.ipynb --allow-root

test: check
	$(BIN)/pytest

check: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

env: $(READY)

$(READY): environment.yml pyproject.toml scripts/make-env.sh
	@sh scripts/make-env.sh
	@touch $@
