.PHONY: test lint format

# SUITES="unit corpus" runs only those.
test: zarr.h
	@CC="$(CC)" bash tests/run.sh $(SUITES)

C_FILES = $(shell find src ports examples tests -name '*.[ch]' -o -name '*.inc' -o -name '*.cpp')
RUFF = $(PYTHON) -m ruff

lint: zarr.h
	@clang-format --dry-run --Werror $(C_FILES)
	$(RUFF) check --no-cache --quiet .
	$(RUFF) format --no-cache --quiet --check .
	@shellcheck -x .ci/run $(shell find tools tests ports examples -name '*.sh')
	bash tools/tidy.sh

format:
	@clang-format -i $(C_FILES)
	$(RUFF) format --no-cache --quiet .
